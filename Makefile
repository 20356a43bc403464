PYTHON ?= python3
BIN := .venv/bin
PACKAGES := capture core dataset models synth
DEMO := unglass-demo

.PHONY: demo test check bench

demo: .venv/installed
	$(BIN)/capture session --workspace $(DEMO) --location Demo --camera sim:ok,bump,drift \
		--backing mirror --glass-mm 5 --count 12 --no-tui </dev/null
	$(BIN)/dataset build demo --workspace $(DEMO)
	$(BIN)/dataset audit demo --workspace $(DEMO) --html $(DEMO)/audit.html || [ $$? = 1 ]
	@HF_HUB_OFFLINE=1 $(BIN)/python -c "import datasets; datasets.disable_progress_bars(); \
		data = datasets.load_dataset('$(DEMO)/datasets/demo', cache_dir='$(DEMO)/cache/datasets'); \
		print('load_dataset opened it:', data.num_rows)"
	$(BIN)/synth blend --name blends --workspace $(DEMO)
	$(BIN)/synth 360 --name rooms --count 3 --splits test --workspace $(DEMO)
	$(BIN)/models train distill blends --steps 200 --name demo-net --workspace $(DEMO)
	$(BIN)/models eval demo-net,lite,sweep rooms --metrics psnr,ssim --html $(DEMO)/scores.html \
		--workspace $(DEMO)
	@printf '%s\n' "" \
		"Shot 12 simulated triplets into $(DEMO)/captures; two failed a check and were retaken." \
		"Built the dataset $(DEMO)/datasets/demo, and audited it: open $(DEMO)/audit.html." \
		"Synthesised blends and glass panoramas, trained briefly, and scored: open $(DEMO)/scores.html." \
		"" "Next:" \
		"  source $(BIN)/activate" \
		"  capture review --workspace $(DEMO)                  # look through them" \
		"  capture session --location Desk --camera sim:ok,bump     # shoot, on the simulator" \
		"  capture session --location Library                       # shoot, with your camera"

test: check
	$(BIN)/pytest --numprocesses auto

# mypy and import-linter need the five folders where their names say that they are.
check: .venv/installed
	@mkdir -p build/src/unglass
	@for package in $(PACKAGES); do ln -sfn ../../../$$package build/src/unglass/$$package; done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=build/src $(BIN)/lint-imports --no-cache

bench: .venv/installed
	$(BIN)/python -m benchmarks

# Without a GPU, take torch's CPU build: the default one brings gigabytes of CUDA.
# A wheel that pip has at hand comes before a download.
.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	command -v nvidia-smi >/dev/null && nvidia-smi -L || \
		$(BIN)/pip install --quiet --no-deps --no-index torch==2.13.0 2>/dev/null || \
		$(BIN)/pip install --quiet --no-deps --index-url https://download.pytorch.org/whl/cpu torch==2.13.0
	$(BIN)/pip install --quiet --editable '.[models,dev]'
	touch $@
