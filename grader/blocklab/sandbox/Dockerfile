# The sandbox's libraries. `blocklab image` builds this with no network, from a context that image.py puts together.
# BASE needs Python with venv, a C compiler with its sanitizers, and libseccomp.
ARG BASE
FROM ${BASE}
# The setuptools that comes with a venv is too old for torch, which brings its own.
RUN python3 -m venv /opt/venv && /opt/venv/bin/pip uninstall -qy setuptools \
 && echo 'int main(void) { return 0; }' | cc -fsanitize=address,undefined -xc - -o /dev/null
COPY lib /opt/venv/lib
# A sandbox is read-only, so it would compile at every start whatever came without bytecode. A few files of torch's are
# for a later Python, and fail.
RUN /opt/venv/bin/python -m compileall -qq -j0 /opt/venv/lib; /opt/venv/bin/python -c 'import greenlet, msgspec, numpy, psutil, torch'
