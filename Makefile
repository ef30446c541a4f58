PYTHON ?= python3
DATA ?= ../shared
BIN := .venv/bin
SHIPPED := services/tonearm_server/models/shipped
IN_PARALLEL := --numprocesses 2 --dist loadfile
export TONEARM_TEST_DATA := $(abspath $(DATA))

.PHONY: run test test-real test-cluster run-cluster lint bench bench-search bench-scale \
	bench-quality model protos

run: .venv/installed
	@$(BIN)/python -m tonearm_server.cli.tour $(if $(MUSIC),"$(MUSIC)")

test: .venv/installed-test
	$(BIN)/pytest $(IN_PARALLEL)

test-real: .venv/installed-test .venv/installed-test-s3 .venv/installed-test-pages \
		.venv/installed-train build/teacher.npz
	$(BIN)/pytest $(IN_PARALLEL) -m "real_audio or s3 or install or training or pages"

test-cluster: .venv/installed-test
	$(BIN)/pytest -m cluster

run-cluster: .venv/installed-test
	@$(BIN)/python -m tests.cluster.run

lint: .venv/installed-lint .venv/installed-plots .venv/installed-train
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-test
	$(BIN)/python -m tests.benchmarks.speed
	$(MAKE) bench-search

bench-search: .venv/installed-test
	$(BIN)/python -m tests.benchmarks.search

bench-scale: .venv/installed-test
	$(BIN)/python -m tests.benchmarks.scale
	$(BIN)/python -m tests.benchmarks.growth

bench-quality: .venv/installed-train build/teacher.npz
	$(BIN)/python -m tests.benchmarks.quality --twin build/twin
	$(BIN)/python -m tests.benchmarks.similarity --twin build/twin

model: .venv/installed-train build/teacher.npz
	$(BIN)/python -m tonearm_server.training --data "$(DATA)" --teacher build/teacher.npz \
		--work build/model --twin build/twin --out $(SHIPPED)

GENERATED ?= client
protos: .venv/installed-test
	PATH="$(BIN):$$PATH" $(BIN)/python -m grpc_tools.protoc -Iprotos protos/tonearm/v1/*.proto \
		--python_out=$(GENERATED) --mypy_out=quiet:$(GENERATED)
	PATH="$(BIN):$$PATH" $(BIN)/python -m grpc_tools.protoc -Iprotos \
		$$(grep -l '^service' protos/tonearm/v1/*.proto) \
		--grpc_python_out=$(GENERATED) --mypy_grpc_out=quiet:$(GENERATED)

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/installed-%: .venv/installed
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[$*]'
	@touch $@

build/teacher.npz:
	$(PYTHON) -m venv build/teacher
	build/teacher/bin/pip install --quiet tensorflow-cpu
	build/teacher/bin/pip install --quiet --no-deps musicnn==0.1.0
	build/teacher/bin/python -P services/tonearm_server/training/export_teacher.py $@
	rm -rf build/teacher

include k8s/targets.mk
