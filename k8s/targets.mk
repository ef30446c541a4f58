ENGINE ?= $(if $(shell command -v podman),podman,docker)
IMAGE ?= localhost/tonearm:0.1.0
# Only `tonearm train` and `evaluate` use these, and they would add 150 MB to the image.
NOT_SERVING := jinja2 joblib markupsafe narwhals scikit-learn scipy
K8S_TOOLS := build/k8s-tools/bin

.PHONY: image lock secrets test-k8s test-image

image:
	$(ENGINE) build --file k8s/Containerfile --tag $(IMAGE) \
		$(if $(BASE),--build-arg BASE=$(BASE)) $(BUILD_OPTIONS) .

lock: $(K8S_TOOLS)/uv
	$(K8S_TOOLS)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 \
		--generate-hashes --no-header --no-annotate $(NOT_SERVING:%=--no-emit-package %) \
		--output-file k8s/requirements.lock $(LOCK_OPTIONS)

secrets: $(K8S_TOOLS)/uv
	@$(K8S_TOOLS)/python k8s/make_secrets.py k8s/secrets/private $(NAMES)

# The tests apply manifests, so they get an empty API server of their own.
test-k8s: .venv/installed-test examples/node/node_modules/.package-lock.json
	$(DATA)/tools/with-kube-api $(BIN)/pytest -m "" \
		tests/k8s tests/runtime/test_tokens.py

test-image: .venv/installed-test
	$(BIN)/pytest -m k8s --capture=no tests/k8s/image_check.py

examples/node/node_modules/.package-lock.json: examples/node/package-lock.json
	npm ci --prefix examples/node --no-audit --no-fund

$(K8S_TOOLS)/uv:
	$(PYTHON) -m venv build/k8s-tools
	$(K8S_TOOLS)/pip install --quiet --disable-pip-version-check 'cryptography>=45' uv
