PYTHON ?= python3
# Passed on to the command, as in `make book OPTIONS=--without-solutions`.
OPTIONS :=
# Readers and contributors get separate environments: nbgrader would add its menus to JupyterLab.
READER := .venv
DEV := .venv-dev
# The packages that the benchmarks compare with are not dependencies of the book.
BENCH := .venv-bench
OLDEST := .venv-oldest
# The slow tests lie together, so an idle worker must be able to take some from a busy one.
PARALLEL := -n 2 --dist worksteal

.PHONY: book lab pdf test library oldest bench confirm defaults exercises pins formulas mutate rehearse firefox lock clean

book: $(READER)/.installed
	$(READER)/bin/exactbayes build $(OPTIONS)

lab: $(READER)/.installed
	$(READER)/bin/exactbayes notebooks notebooks
	$(READER)/bin/jupyter lab notebooks --MappingKernelManager.transport_encryption=auto

pdf: $(READER)/.installed
	$(READER)/bin/exactbayes build --pdf $(OPTIONS)

test: $(DEV)/.installed
	$(DEV)/bin/ruff check .
	$(DEV)/bin/ruff format --check .
	$(DEV)/bin/mypy
	$(DEV)/bin/exactbayes build
	$(DEV)/bin/pytest $(PARALLEL)

library: $(DEV)/.installed
	$(DEV)/bin/pytest $(PARALLEL) tests/lib lib

# The library's tests again, on the lowest versions that pyproject.toml allows.
oldest: $(DEV)/.installed
	$(DEV)/bin/uv venv --quiet --clear --python $(DEV)/bin/python $(OLDEST)
	$(DEV)/bin/uv pip install --quiet --python $(OLDEST) --only-binary :all: \
		--resolution lowest-direct -r pyproject.toml --extra plot --group library-tests
	PYTHONPATH=lib $(OLDEST)/bin/pytest tests/lib lib

bench: $(BENCH)/.installed
	$(BENCH)/bin/python tools/benchmarks/run.py $(OPTIONS)

confirm: $(BENCH)/.installed
	$(BENCH)/bin/python tools/audits/samplers.py

defaults: $(DEV)/.installed
	OPENBLAS_NUM_THREADS=1 $(DEV)/bin/python tools/audits/defaults.py $(OPTIONS)

exercises: $(DEV)/.installed
	OPENBLAS_NUM_THREADS=1 $(DEV)/bin/python tools/audits/exercises.py $(OPTIONS)

# Pins the students' data, and checks that every supported Python draws the same.
PYTHONS := 3.11 3.12 3.13 3.14
pins: $(DEV)/.installed
	$(DEV)/bin/python tools/audits/own_data.py --pin
	for python in $(PYTHONS); do $(DEV)/bin/uv run --quiet --no-project --isolated \
		--python $$python --with-requirements requirements.txt tools/audits/own_data.py || exit 1; done

# Needs R, with jsonlite.
formulas: $(DEV)/.installed
	$(DEV)/bin/python tools/audits/formulas.py $(OPTIONS)

mutate: $(DEV)/.installed
	OPENBLAS_NUM_THREADS=1 $(DEV)/bin/python tools/audits/mutations.py $(OPTIONS)

rehearse: $(DEV)/.installed
	$(DEV)/bin/python tests/tools/publishing/rehearse_binder.py $(OPTIONS)

firefox: $(DEV)/.installed
	$(DEV)/bin/exactbayes build
	BOOK_BROWSER=firefox $(DEV)/bin/pytest $(PARALLEL) tests/tools/browser

# Compiling once here saves seconds at the start of every kernel.
define install
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check uv
	$(@D)/bin/uv pip install --quiet --compile-bytecode --python $(@D) \
		$(addprefix -r ,$(filter %.txt,$^))
	touch $@
endef

$(READER)/.installed: requirements.txt pyproject.toml
	$(install)

$(DEV)/.installed: requirements-dev.txt pyproject.toml
	$(install)

$(BENCH)/.installed: requirements-dev.txt tools/benchmarks/requirements.txt pyproject.toml
	$(install)

COMPILE := $(DEV)/bin/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 \
	--no-header --no-annotate --extra lab

lock: $(DEV)/.installed
	$(COMPILE) -o requirements.txt
	$(COMPILE) --extra course --group dev -c requirements.txt -o requirements-dev.txt
	echo "-e ." | tee -a requirements.txt >> requirements-dev.txt

clean:
	rm -rf _build
