"""As much of the Hugging Face Hub as its own clients need, on loopback.

Routes, headers and bodies follow the source of `huggingface_hub` and `datasets`.
"""

import base64
import hashlib
import json
import re
import threading
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import yaml

TOKENS = {"hf_adawrites": ("ada", "write"), "hf_adareads": ("ada", "read")}
TOKENS |= {"hf_bobwrites": ("bob", "write")}
LICENCES = ("mit", "cc-by-4.0", "cc0-1.0", "other")
_LARGE = (".parquet", ".jpg", ".png", ".zip", ".tar", ".safetensors", ".msgpack")
_PAGE = 20
_REPO = r"(?P<repo>[^/]+/[^/]+?)"
_API = f"/api/(?P<kind>datasets|models)/{_REPO}"
_SITE = f"(/(?P<kind>datasets))?/{_REPO}"
_ROUTES = {
    "whoami": "GET /api/whoami-v2",
    "validate": "POST /api/validate-yaml",
    "create": "POST /api/repos/create",
    "info": f"GET {_API}(/revision/(?P<revision>[^/]+))?",
    "tree": f"GET {_API}/tree/(?P<revision>[^/]+)(/(?P<folder>.+))?",
    "paths": f"POST {_API}/paths-info/(?P<revision>[^/]+)",
    "refs": f"GET {_API}/refs",
    "stored": f"GET {_API}/lfs-files",
    "resolve": f"(GET|HEAD) {_SITE}/resolve/(?P<revision>[^/]+)/(?P<path>.+)",
    "preupload": f"POST {_API}/preupload/(?P<revision>[^/]+)",
    "batch": f"POST {_SITE}.git/info/lfs/objects/batch",
    "upload": "PUT /upload/(?P<oid>[0-9a-f]+)",
    "xet_token": f"GET {_API}/xet-write-token/(?P<revision>[^/]+)",
    "xet_block": "POST /v1/xorbs/.+",
    "xet_index": "POST (/v1)?/shards",
    "commit": f"POST {_API}/commit/main",
    "tag": f"POST {_API}/tag/(?P<revision>[^/]+)",
    "settings": f"PUT {_API}/settings",
    "erase": f"POST {_API}/lfs-files/batch",
}
_WRITES = ("preupload", "batch", "commit", "tag", "settings", "erase")


def _key(kind, repo):
    return repo if kind == "datasets" else f"{kind}/{repo}"


class RefusalError(Exception):
    def __init__(self, status, message="", code=None, **headers):
        headers |= {"X-Error-Message": message} | ({"X-Error-Code": code} if code else {})
        self.answer = status, {"error": message, "errors": [{"message": message}]}, headers


@dataclass
class Repo:
    private: bool
    commits: dict = field(default_factory=dict)  # each maps paths to the SHA-256 of their content
    tags: dict = field(default_factory=dict)
    gated: bool = False

    @property
    def head(self):
        return next(reversed(self.commits))

    def add(self, files):
        sha = hashlib.sha1(repr((self.commits.keys(), files)).encode()).hexdigest()
        self.commits[sha] = files
        return sha


class Hub:
    """`faults[route]` lists what happens to its next requests instead of a plain answer.

    A fault is a status, "drop" (hang up at once), "mute" (act, then hang up), "cut" (hang up in
    mid-answer), a function to call first, or None. `lab` is everyone's organisation.
    A dataset goes by `user/name` in `repos`, and a model by `models/user/name`.
    """

    def __init__(self, folder):
        self.folder, self.repos, self._has_xet_files = folder, {}, False
        self.faults, self.requests, self.received = defaultdict(list), [], Counter()
        folder.mkdir(parents=True)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.hub, self._server.handle_error = self, lambda *_: None
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def environment(self, home):
        """Return the variables that lead a client here, and nowhere else."""
        return {
            "HF_ENDPOINT": self.url,
            "HF_HOME": str(home),
            "HF_TOKEN": "hf_adawrites",
            "HF_HUB_OFFLINE": "0",
            "HF_HUB_DISABLE_XET": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_UPDATE_DOWNLOAD_COUNTS": "0",
            "NO_PROXY": "127.0.0.1",
        }

    def files(self, repo, revision=None):
        files = self.repos[repo].commits[revision or self.repos[repo].head]
        return {path: (self.folder / oid).read_bytes() for path, oid in files.items()}

    def write(self, repo, files):
        """Commit as someone else would. None deletes."""
        repo = self.repos.setdefault(repo, Repo(private=False))
        old = repo.commits[repo.head] if repo.commits else {}
        new = old | {path: data and self._keep(data) for path, data in files.items()}
        return repo.add({path: oid for path, oid in new.items() if oid})

    def fetched(self):
        return {path for route, path in self.requests if route == "resolve"}

    def answer(self, route, request, kind="models", repo=None, revision=None, **parts):
        user, role = TOKENS.get(request.token, (None, None))
        if request.token and not user:
            raise RefusalError(401, "Invalid credentials in Authorization header")
        request.user, request.role, request.name = user, role, repo
        if repo:
            request.repo = found = self.repos.get(_key(kind, repo))
            member = user and repo.split("/")[0] in (user, "lab")
            if not found or (found.private and not member):
                raise RefusalError(404 if user else 401, "Repository not found", "RepoNotFound")
            if found.gated and route == "resolve":
                raise RefusalError(403, "Access is restricted", "GatedRepo")
            if route in _WRITES and not (member and role == "write"):
                raise RefusalError(403, "You have read access only")
            request.sha = {"main": found.head, **found.tags}.get(revision or "main", revision)
            if request.sha not in found.commits:
                raise RefusalError(404, "Invalid rev id", "RevisionNotFound")
            request.files = found.commits[request.sha]
        answer = getattr(self, f"_{route}")(request, **parts)
        return answer if isinstance(answer, tuple) else (200, answer, {})

    def _keep(self, data):
        oid = hashlib.sha256(data).hexdigest()
        (self.folder / oid).write_bytes(data)
        return oid

    def _entry(self, path, oid):
        size = (self.folder / oid).stat().st_size if (self.folder / oid).exists() else 0
        lfs = {"oid": oid, "size": size, "pointerSize": 134} if path.endswith(_LARGE) else None
        return {"type": "file", "path": path, "size": size, "oid": oid[:40], "lfs": lfs}

    def _entries(self, request):
        folders = {p[: m.start()] for p in request.files for m in re.finditer("/", p)}
        entries = [{"type": "directory", "path": p, "oid": "0", "size": 0} for p in sorted(folders)]
        return entries + [self._entry(*item) for item in request.files.items()]

    def _whoami(self, request):
        if not request.user:
            raise RefusalError(401, "Invalid username or password.")
        return {"name": request.user, "auth": {"accessToken": {"role": request.role}}}

    def _validate(self, request):
        header = yaml.safe_load(request.json["content"].split("---\n")[1])
        if header.get("license", "mit") not in LICENCES:
            raise RefusalError(400, f'"license" must be one of [{", ".join(LICENCES)}]')
        return {}

    def _create(self, request):
        owner = request.json["organization"]
        name = f"{owner}/{request.json['name']}"
        if request.role != "write" or owner not in (request.user, "lab"):
            raise RefusalError(403, f"You don't have the rights to create a repo under {owner}")
        kind = f"{request.json.get('type', 'model')}s"
        key, url = _key(kind, name), f"{self.url}/{kind}/{name}".replace("/models/", "/")
        if key not in self.repos:
            self.write(key, {".gitattributes": b"*.parquet filter=lfs\n"})
            self.repos[key].private = request.json.get("visibility") == "private"
            return {"url": url}
        return 409, {"url": url, "error": "It exists"}, {}

    def _info(self, request):
        siblings = [{"rfilename": path} for path in request.files]
        facts = {"private": request.repo.private, "siblings": siblings}
        return {"id": request.name, "sha": request.sha, **facts}

    def _tree(self, request, folder=None):
        below, deep = f"{folder}/" if folder else "", "recursive=true" in request.query.lower()
        entries = [e for e in self._entries(request) if e["path"].startswith(below)]
        entries = [e for e in entries if deep or "/" not in e["path"].removeprefix(below)]
        if folder and not entries:
            raise RefusalError(404, "No such folder", "EntryNotFound")
        start = int(re.findall(r"cursor=(\d+)", f"cursor=0&{request.query}")[-1])
        link = f'<{self.url}{request.path}&cursor={start + _PAGE}>; rel="next"'
        return (
            200,
            entries[start : start + _PAGE],
            {"Link": link} if entries[start + _PAGE :] else {},
        )

    def _paths(self, request):
        wanted = [unquote(path) for path in re.findall("paths=([^&]+)", request.body.decode())]
        return [entry for entry in self._entries(request) if entry["path"] in wanted]

    def _refs(self, request):
        tags = request.repo.tags.items()
        refs = [{"name": n, "ref": f"refs/tags/{n}", "targetCommit": sha} for n, sha in tags]
        return {"branches": [], "converts": [], "tags": refs}

    def _stored(self, request):
        ever = {
            oid: p for files in reversed(request.repo.commits.values()) for p, oid in files.items()
        }
        facts = {"oid": "0", "pushedAt": "2027-01-01T00:00:00.000Z", "size": 0}
        return [
            {"fileOid": o, "filename": p, **facts} for o, p in ever.items() if p.endswith(_LARGE)
        ]

    def _resolve(self, request, path):
        if path not in request.files:
            raise RefusalError(
                404, "No such file", "EntryNotFound", **{"X-Repo-Commit": request.sha}
            )
        data = (self.folder / request.files[path]).read_bytes()
        headers = {"X-Repo-Commit": request.sha, "ETag": f'"{request.files[path]}"'}
        if span := re.fullmatch(r"bytes=(\d+)-(\d*)", request.headers.get("Range", "")):
            first, last = int(span[1]), min(int(span[2] or len(data)), len(data) - 1)
            headers["Content-Range"] = f"bytes {first}-{last}/{len(data)}"
            return 206, data[first : last + 1], headers
        return 200, data, headers

    def _preupload(self, request):
        modes = {f["path"]: f["path"].endswith(_LARGE) for f in request.json["files"]}
        return {
            "files": [
                {"path": path, "uploadMode": "lfs" if large else "regular", "shouldIgnore": False}
                for path, large in modes.items()
            ]
        }

    def _batch(self, request):
        objects = request.json["objects"]
        for item in objects:
            if not (self.folder / item["oid"]).exists():
                item["actions"] = {"upload": {"href": f"{self.url}/upload/{item['oid']}"}}
        return {"transfer": "basic", "objects": objects}

    def _upload(self, request, oid):
        if hashlib.sha256(request.body).hexdigest() != oid:
            raise RefusalError(400, "The content does not match its id")
        self._keep(request.body)
        return {}

    def _xet_token(self, request):
        return {"casUrl": self.url, "accessToken": request.token, "exp": int(time.time()) + 3600}

    def _xet_block(self, request):
        return {"was_inserted": True}

    def _xet_index(self, request):
        """Files that come by Xet are counted and dropped, so they can be committed but not read."""
        self._has_xet_files = True
        return {"result": 1}

    def _commit(self, request):
        header, *lines = map(json.loads, request.body.splitlines())
        if header["value"].get("parentCommit", request.sha) != request.sha:
            raise RefusalError(412, "A commit has happened since. Please refresh and try again.")
        files = dict(request.files)
        for kind, item in ((line["key"], line["value"]) for line in lines):
            if kind == "file":
                files[item["path"]] = self._keep(base64.b64decode(item["content"]))
            elif kind == "lfsFile" and (
                self._has_xet_files or (self.folder / item["oid"]).exists()
            ):
                files[item["path"]] = item["oid"]
            elif kind != "deletedFile" or not files.pop(item["path"], None):
                raise RefusalError(400, f"Cannot commit {item['path']}")
        sha = request.repo.add(files)
        return {"commitOid": sha, "commitUrl": f"{self.url}/datasets/{request.name}/commit/{sha}"}

    def _tag(self, request):
        if request.json["tag"] in request.repo.tags:
            raise RefusalError(409, "Tag reference exists already")
        request.repo.tags[request.json["tag"]] = request.sha
        return {}

    def _settings(self, request):
        request.repo.private = request.json["visibility"] == "private"
        return {}

    def _erase(self, request):
        for oid in request.json["deletions"]["sha"]:
            (self.folder / oid).unlink()
            for sha, files in request.repo.commits.items():
                request.repo.commits[sha] = {p: o for p, o in files.items() if o != oid}
        return {}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    @property
    def json(self):
        return json.loads(self.body)

    def serve(self):
        hub, address = self.server.hub, urlsplit(self.path)
        self.body, self.query = (
            self.rfile.read(int(self.headers["Content-Length"] or 0)),
            address.query,
        )
        self.token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        matches = (
            (r, re.fullmatch(p, f"{self.command} {address.path}")) for r, p in _ROUTES.items()
        )
        route, match = next((found for found in matches if found[1]), (None, None))
        if not route:
            return self.reply(404, {"error": "No such route"}, {})
        parts = {name: unquote(part) for name, part in match.groupdict().items() if part}
        hub.requests.append((route, parts.get("path", parts.get("oid"))))
        hub.received[route] += len(self.body)
        fault = hub.faults[route].pop(0) if hub.faults[route] else None
        fault = fault() if callable(fault) else fault
        try:
            if isinstance(fault, int):
                raise RefusalError(fault, f"Refused for {self.token}", **{"Retry-After": "0"})
            answer = fault != "drop" and hub.answer(route, self, **parts)
        except RefusalError as refusal:
            answer = refusal.answer
        self.close_connection = fault in ("drop", "mute", "cut")
        return None if fault in ("drop", "mute") else self.reply(*answer, cut=fault == "cut")

    do_GET = do_HEAD = do_POST = do_PUT = serve

    def reply(self, status, body, headers, cut=False):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(data)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data[: len(data) // 2] if cut else data)

    def log_message(self, *_):
        pass
