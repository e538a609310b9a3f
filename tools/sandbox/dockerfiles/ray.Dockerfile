ARG BASE_IMAGE
FROM ${BASE_IMAGE}
ARG PIP_FIND_LINKS
ARG PIP_NO_INDEX
ARG REQUIREMENTS
RUN useradd --uid 1000 --gid 100 --create-home ray && install -d -o ray -g users /opt/venv
USER 1000:100
WORKDIR /home/ray
RUN python3 -m venv /opt/venv && /opt/venv/bin/pip install --quiet --no-cache-dir ${REQUIREMENTS}
# Without this file the head asks three clouds' metadata services, even with usage reporting off.
RUN echo '{}' > /home/ray/ray_bootstrap_config.yaml
# Ray refuses to start without a token unless told so; the sandbox's network is closed.
ENV PATH=/opt/venv/bin:/usr/local/bin:/usr/bin:/bin HOME=/home/ray RAY_USAGE_STATS_ENABLED=0 RAY_AUTH_MODE=disabled
