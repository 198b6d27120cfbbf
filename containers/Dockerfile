# Hydra's images. Build them from the repository's root:
#
#   docker build -f containers/Dockerfile --target orchestrator -t hydra:local .
#   docker build -f containers/Dockerfile --target stage -t hydra-stage:local .
#   docker build -f containers/Dockerfile --target browser -t hydra-browser:local .
#
# Hydra's own code is the last layer of each, so that changing it downloads nothing.

# Any Debian or Ubuntu image with Python 3.15 or later.
ARG BASE=python:3.15-slim
# Any image with an official build of Node.js in /usr/local.
ARG NODE=node:26-slim

FROM ${NODE} AS node

# Without the settings of development tools, whose changes would install everything again.
FROM ${BASE} AS wanted
COPY pyproject.toml requirements.lock /wanted/
RUN sed -i '/^\[tool\.pytest/,$d' /wanted/pyproject.toml

FROM ${BASE} AS libraries
# The gateway asks npm which registry to use, so the orchestrator needs it too.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates git libatomic1 libstdc++6 procps \
    && rm -rf /var/lib/apt/lists/* \
    && rm -r /var/tmp && ln -s /tmp /var/tmp \
    && useradd --uid 1000 --home-dir /tmp/home --no-create-home --shell /bin/bash hydra
COPY --from=node /usr/local/bin/node /usr/local/bin/
COPY --from=node /usr/local/lib/node_modules/npm /usr/local/lib/node_modules/npm
RUN for name in npm npx; do ln -s ../lib/node_modules/npm/bin/$name-cli.js /usr/local/bin/$name; done
# Hydra without its code: the libraries and the `hydra` command. The index stays in the image's history.
ARG PIP_INDEX_URL
COPY --from=wanted /wanted /opt/hydra/app
RUN cd /opt/hydra/app && touch README.md && mkdir orchestrator containers agents gates \
    && python3 -m venv /tmp/uv && /tmp/uv/bin/pip install --no-cache-dir uv \
    && python3 -m venv --without-pip /opt/hydra \
    && /tmp/uv/bin/uv pip install --no-cache --compile-bytecode --python /opt/hydra/bin/python \
        ${PIP_INDEX_URL:+--default-index "$PIP_INDEX_URL"} --constraint requirements.lock --editable . \
    && rm -rf /tmp/uv && ln -s /opt/hydra/bin/hydra /usr/local/bin/hydra

FROM libraries AS service
RUN apt-get update \
    && apt-get install -y --no-install-recommends gpg gpg-agent openssh-client redis-server \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o hydra -g hydra /var/lib/hydra

FROM libraries AS toolchains
ARG TOOLCHAINS="build-essential curl unzip composer php-cli php-curl php-mbstring php-pgsql php-sqlite3 php-xml php-zip"
RUN apt-get update \
    && apt-get install -y --no-install-recommends ${TOOLCHAINS} \
    && rm -rf /var/lib/apt/lists/*
COPY --from=node /usr/local/include/node /usr/local/include/node
ARG PIP_INDEX_URL
COPY scripts/install-semgrep /wanted/
RUN PYTHON=/opt/hydra/bin/python PIP_NO_CACHE_DIR=1 /wanted/install-semgrep

FROM libraries AS code
COPY . /source
RUN site=$(/opt/hydra/bin/python -c 'import site; print(site.getsitepackages()[0])') \
    && mkdir -p "/code$site" && cd /source && cp -r agents containers gates orchestrator "/code$site" \
    && /opt/hydra/bin/python -m compileall -q -x demo/app -s /code -p / \
        --invalidation-mode unchecked-hash /code \
    && chmod -R a+rX /code

FROM service AS orchestrator
COPY --from=code /code/opt/hydra /opt/hydra
ENV HYDRA_HOME=/var/lib/hydra HYDRA_HOST=0.0.0.0
USER 1000:1000
ENTRYPOINT ["hydra"]
CMD ["serve"]

# For the Builder, the gates and the reviewers alike: each of them runs the repository's tests.
FROM toolchains AS stage
COPY --from=code /code/opt/hydra /opt/hydra
USER 1000:1000

FROM toolchains AS chromium
RUN apt-get update \
    && apt-get install -y --no-install-recommends chromium-headless-shell fonts-liberation \
    && rm -rf /var/lib/apt/lists/*

FROM chromium AS browser
COPY --from=code /code/opt/hydra /opt/hydra
USER 1000:1000
