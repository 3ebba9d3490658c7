PYTHON ?= python3
BIN := .venv/bin
STAGE := @scripts/stage
# One more than there are cores, because many tests wait for a lease or a time limit to run out.
TEST_WORKERS ?= 3

.PHONY: run setup test setup-test lint site pytest lock benchmark

# Options for `blocklab serve` go in ARGS, as in: make run ARGS="--port 8080"
run: setup
	@exec $(BIN)/blocklab serve $(ARGS)

setup:
	@$(PYTHON) scripts/set_up.py server

# Side by side: the first two use the cores while pytest waits for its images.
test: setup-test
	@$(MAKE) --no-print-directory --jobs --old-file setup-test lint site pytest

setup-test:
	$(STAGE) set-up $(PYTHON) scripts/set_up.py dev

lint: setup-test
	$(STAGE) lint sh -ec '$(BIN)/ruff check; $(BIN)/ruff format --check; $(BIN)/mypy; $(BIN)/lint-imports --no-cache'

site: setup-test
	$(STAGE) site $(BIN)/blocklab site

# Some tests run make themselves, and must not inherit --jobs.
pytest: setup-test
	@MAKEFLAGS= scripts/with-docker scripts/stage pytest \
		$(BIN)/pytest -n $(TEST_WORKERS) --dist loadfile --no-loadscope-reorder $(ARGS)

# After a change to the dependencies. For the newest releases: make lock ARGS=--upgrade
lock:
	$(BIN)/python scripts/lock.py $(ARGS)

benchmark: setup-test
	scripts/with-docker $(BIN)/python benchmarks/run.py $(ARGS)
