"""`models eval`: several models on several datasets, under one protocol."""

import os
from collections import Counter
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from ...core.command import say
from ...core.errors import UnglassError
from ...core.home import AtHome
from ...core.parallel import parallel_map, require_cluster
from ...core.scenes import FEATURE, Signature, signature
from ...core.spool import Spool
from ...core.words import counted, several
from ...dataset.console import tell_left_out
from ...dataset.resolve import Data
from ...dataset.sample import Sample
from ...dataset.scenes import link_scenes
from ...dataset.workspace import Workspace
from ..load import Word, load_model
from ..model import Model
from ..nothing import Nothing
from ..outputs import Outputs
from .frame import VIEW_DEG, VIEW_PX, facing
from .groups import column_named, group_by
from .journal import Journal
from .protocols import DEFAULT_METRICS, METRICS, PROTOCOLS, known_name
from .results import Result, Setting
from .scorer import Case, Scored, Scorer
from .tally import Tally
from .testset import TestSet, only_listed, open_test_set

Item = TypeVar("Item")

SLOW_S = 0.2  # A quicker sample is sooner scored again than its pictures are put by.
_LISTED = 10


def evaluate(
    models: Word | Sequence[Word | Model],
    data: Data | Sequence[Data],
    *,
    workspace: Workspace | None = None,
    protocol: str = "native",
    metrics: Sequence[str] = DEFAULT_METRICS,
    config: str = "default",
    split: str = "test",
    roles: str | None = None,
    by: str | None = None,
    ids: str | Path | None = None,
    pose: str = "found",
    examples: int = 0,
    workers: int | None = None,
    cluster: str | None = None,
    save: Callable[[list[Result]], None] = lambda _: None,
) -> list[Result]:
    """Score each model on each DATA, beside doing nothing. Results come by DATA, then by model.

    Every sample is scored, or none is. `ids` is a file that lists the samples to keep, `by` is a
    column to break down by, and `examples` is how many of the best and of the worst to keep
    pictures of, for `write_gallery`. `pose` says whether a method for panoramas is `given` the
    glass's pose. `cluster` is the address of a Dask scheduler, whose workers then run the models
    and metrics.

    An evaluation that was stopped goes on from the samples that it had scored. Those are kept
    until `save` has been called with the results, and has returned.
    """
    workspace, protocol = workspace or Workspace(), known_name("protocol", protocol, PROTOCOLS)
    give_pose = known_name("pose", pose, ("found", "given")) == "given"
    metrics = [
        *dict.fromkeys(known_name("metric", str(m), METRICS) for m in _some("metric", metrics))
    ]
    require_cluster(cluster)
    loaded = [
        load_model(model, workspace) if isinstance(model, str | os.PathLike) else model
        for model in _some("model", models)
    ]
    sets = [
        open_test_set(each, workspace, config, split, roles, workers)
        for each in _some("dataset", data)
    ]
    sets = only_listed(sets, Path(ids).expanduser()) if ids else sets
    samples = [sample for each in sets for sample in each.samples]
    by = column_named(by, samples) if by else None
    for outputs in (model for model in loaded if isinstance(model, Outputs)):
        outputs.expect(samples)
    scorer = Scorer(loaded, PROTOCOLS[protocol], metrics, give_pose)
    _refuse_faults(scorer, samples, workers)
    options = config, split, protocol, metrics, by, examples, workers, cluster
    with Journal(workspace.cache, scorer.key) as journal:
        job = _Job(loaded, scorer, journal, workspace, len(loaded) * len(sets), *options)
        save(results := [result for each in sets for result in job.score(each)])
    return results


@dataclass(frozen=True)
class _Job:
    models: list[Model]
    scorer: Scorer
    journal: Journal
    workspace: Workspace
    shelves: int  # how many results there will be
    config: str
    split: str
    protocol: str
    metrics: list[str]
    by: str | None
    examples: int
    workers: int | None
    cluster: str | None

    def score(self, test: TestSet) -> list[Result]:
        tell_left_out(test.left_out)
        seen = [self._seen(model, test) for model in self.models]
        tallies = [
            Tally(model, place, self.metrics[0], self.examples, self.shelves)
            for place, model in enumerate(self.models)
        ]
        samples = self._run(test, tallies)
        setting = self._setting(test, samples)
        names = _distinct([model.name for model in self.models])
        return [
            tally.result(name, setting, samples, ids)
            for tally, name, ids in zip(tallies, names, seen, strict=True)
        ]

    def _run(self, test: TestSet, tallies: Sequence[Tally]) -> list[Sample]:
        """Fill the tallies, and return the samples with the scenes that their pictures show."""
        has_gains = not all(isinstance(model, Nothing) for model in self.models)
        find_scenes = not test.has_scenes and (has_gains or self.by == "scene")
        scorer, note, keep_pictures = self.scorer, AtHome(self.journal.note), self.examples > 0

        def score(case: Case) -> Scored:
            scored = scorer.score(case)
            scored = scored if keep_pictures else replace(scored, pictures=[])
            note(scored, case.seconds >= SLOW_S)
            return replace(scored, signature=_signature(case)) if find_scenes else scored

        done = self._recalled(test, tallies)
        todo = [sample for index, sample in enumerate(test.samples) if index not in done]
        again = [test.samples[index] for index in done if find_scenes]
        with (
            closing(self._scored(todo, score)) as fresh,
            closing(parallel_map(lambda s: _signature(scorer.open(s)), again, self.workers)) as old,
            closing(Spool(FEATURE)) as signatures,
        ):
            for index in range(len(test.samples)):
                scored = done.pop(index, None) or next(fresh)
                for tally in tallies:
                    tally.add(scored)
                if find_scenes:
                    signatures.add(next(old) if scored.signature is None else scored.signature)
            fresh.close()  # Its bar would stay up meanwhile.
            return link_scenes(test.samples, signatures) if find_scenes else test.samples

    def _recalled(self, test: TestSet, tallies: Sequence[Tally]) -> dict[int, Scored]:
        """Return what a stopped run scored, by index. Only the best and worst need pictures."""
        if not (earlier := self.journal.earlier):
            return {}
        names = list(parallel_map(self.scorer.name, test.samples, self.workers, "Resuming"))
        known = {index: earlier[name] for index, name in enumerate(names) if name in earlier}
        shown = {index for tally in tallies for index in tally.ends(known)}
        done = {i: found for i in known if (found := self.journal.recall(names[i], i in shown))}
        if done:
            say(f"Going on after {counted(len(done), 'sample')} of {test.name} that were scored.")
        return done

    def _scored(
        self, samples: Sequence[Sample], score: Callable[[Case], Scored]
    ) -> Generator[Scored, None, None]:
        """Samples are always opened here. The bar follows the stage that the models hold up."""
        predict, is_local = self.scorer.predict, self.cluster is None
        label = "Scoring" if is_local else None
        with closing(parallel_map(self.scorer.open, samples, self.workers, label)) as cases:
            if is_local:  # Only on this thread can Ctrl-C stop a model.
                yield from parallel_map(score, map(predict, cases), self.workers)
            else:
                bar = "Scoring", len(samples)
                yield from parallel_map(
                    lambda c: score(predict(c)), cases, None, *bar, self.cluster
                )

    def _seen(self, model: Model, test: TestSet) -> set[str]:
        if ids := model.seen.among(test.samples, self.workspace, self.workers):
            say(
                f"Warning: {model.name} was trained on the scenes of {counted(len(ids), 'sample')} "
                f"of {test.name}, such as {ids[0]}. Its scores there are too good; --json lists "
                "them, and --ids can leave them out."
            )
        return set(ids)

    def _setting(self, test: TestSet, samples: Sequence[Sample]) -> Setting:
        notes = test.notes
        if any(sample.split == "validation" for sample in samples):
            notes.append("Validation samples may have chosen a model's checkpoint.")
        panoramas = Counter(bool(facing(s)) for s in samples if s.metadata.projection == "equirect")
        view = f"in the {VIEW_PX}×{VIEW_PX}, {VIEW_DEG}° view that faces the glass"
        for has_pose, count in panoramas.items():
            how = view if has_pose else "whole, since the glass's pose is not known"
            notes.append(f"{counted(count, 'panorama')} scored {how}.")
        given = self.config, self.split, self.protocol, self.metrics
        groups = group_by(self.by, samples) if self.by else {}
        return Setting(test.name, test.revision, *given, notes, test.left_out, self.by, groups)


def _signature(case: Case) -> Signature:
    return signature(case.truths[0])


def _some(kind: str, given: Word | Sequence[Item]) -> Sequence[Word | Item]:
    if not given:
        raise UnglassError(f"Name at least one {kind}.")
    return several(given)


def _distinct(names: Sequence[str]) -> list[str]:
    """Number the names that repeat, as two folders named `results` do."""
    return [
        f"{name} ({names[: index + 1].count(name)})" if names.count(name) > 1 else name
        for index, name in enumerate(names)
    ]


def _refuse_faults(scorer: Scorer, samples: Sequence[Sample], workers: int | None) -> None:
    def fault(sample: Sample) -> str | None:
        try:
            scorer.check(sample)
        except UnglassError as error:
            return str(error)
        return None

    if faults := [text for text in parallel_map(fault, samples, workers, "Checking") if text]:
        rest = [f"… and {len(faults) - _LISTED:,} more"] * (len(faults) > _LISTED)
        heading = (
            f"{len(faults):,} of {counted(len(samples), 'sample')} cannot be scored, so none was. "
            "Mend them, or choose the others with --ids or --split."
        )
        raise UnglassError("\n  ".join([heading, *faults[:_LISTED], *rest]))
