# Two images: `libraries`, on which workers build the sandbox, and `server`, which adds Blocklab and the course to it.
# pip installs under /staged, in a stage that is left behind with its wheels and with any password in an index's URL.
# It skips what is there, so a BASE that has torch in /opt/venv keeps it. Nothing here needs BuildKit.
ARG BASE
ARG NODE

FROM ${BASE} AS staged-libraries
ARG PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_TRUSTED_HOST PIP_NO_INDEX
ENV PIP_FIND_LINKS=/source/deploy/wheels PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
COPY deploy/wheels /source/deploy/wheels
COPY deploy/libraries.txt deploy/lock.txt deploy/constraints.py /source/deploy/
# The setuptools that comes with a venv is too old for torch, and an upgrade would be staged beside it.
RUN mkdir /staged \
 && if [ ! -d /opt/venv ]; then \
      python3 -m venv /opt/venv && /opt/venv/bin/pip uninstall -qy setuptools && cp -a --parents /opt/venv /staged; \
    fi \
 && cd /source/deploy && /opt/venv/bin/python constraints.py > held.txt \
 && /opt/venv/bin/pip install -q --root /staged --no-warn-script-location -c held.txt -r libraries.txt

FROM ${BASE} AS libraries
COPY --from=staged-libraries /staged /
RUN echo 'int main(void) { return 0; }' | cc -fsanitize=address,undefined -xc - -o /dev/null

FROM ${NODE} AS node

FROM libraries AS staged-server
ARG PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_TRUSTED_HOST PIP_NO_INDEX NPM_CONFIG_REGISTRY
ENV PIP_FIND_LINKS=/source/deploy/wheels PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 \
    PATH=/opt/venv/bin:$PATH:/opt/node/bin
WORKDIR /source
COPY deploy/wheels deploy/wheels
COPY deploy/libraries.txt deploy/lock.txt deploy/constraints.py deploy/requirements.py deploy/
COPY pyproject.toml ./
RUN python deploy/requirements.py > requirements.txt && python deploy/constraints.py > held.txt \
 && pip install -q --root /staged --no-warn-script-location --no-compile -c held.txt -r requirements.txt
# npm fetches KaTeX and CodeMirror, unless the checkout has the bundle already.
COPY --from=node /usr/local /opt/node
COPY LICENSE README.md hatch_build.py package.json package-lock.json ./
COPY grader grader
COPY services services
COPY labs labs
COPY docs docs
# With the locked hatchling from above, where an isolated build would fetch the newest.
RUN PYTHONPATH=$(echo /staged/opt/venv/lib/*/site-packages) \
    pip install -q --root /package --no-warn-script-location --no-deps --no-build-isolation .

FROM libraries AS server
COPY --from=staged-server /staged /
COPY --from=staged-server /package /
ARG COURSE
# A course need not have all three. A pattern may match nothing, so long as the file before it is there.
COPY deploy/.gitignore ${COURSE}/lab[s] /course/labs/
COPY deploy/.gitignore ${COURSE}/doc[s] /course/docs/
COPY deploy/.gitignore ${COURSE}/course.tom[l] /course/
COPY deploy/api_ready.py deploy/make_secrets.py /opt/deploy/
ENV PATH=/opt/venv/bin:$PATH LANG=C.UTF-8 PYTHONUNBUFFERED=1 BLOCKLAB_COURSE=/course BLOCKLAB_CACHE=/opt/site
# The imports compile what serving uses, which is a small part of what is installed. A container cannot: it is read-only.
RUN echo blocklab:x:10001:10001::/tmp:/bin/false >> /etc/passwd && echo blocklab:x:10001: >> /etc/group \
 && python -c 'import alembic.command, blocklab.cli, blocklab.sandbox.docker, blocklab_server.web.server; \
import blocklab_server.worker.app, celery.apps.worker, kombu.transport.redis, psycopg, sqlalchemy.dialects.postgresql' \
 && HOME=$(mktemp -d) blocklab site && rm -rf /tmp/* \
 && chmod -R a+rX /course /opt/deploy && chown -R blocklab /opt/site
USER blocklab
WORKDIR /tmp
CMD ["blocklab", "api"]
