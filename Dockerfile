# The daemon, with its settings and state in a volume. See docs/operating.md.
# The full image has a C compiler.
FROM python:3.11-bookworm AS build
WORKDIR /source
COPY pyproject.toml hatch_build.py README.md LICENSE ./
COPY spamguard spamguard
RUN python -m venv /opt/spamguard && /opt/spamguard/bin/pip install --no-cache-dir ".[postgresql]"

FROM python:3.11-slim-bookworm
COPY --from=build /opt/spamguard /opt/spamguard
RUN useradd --uid 10025 --user-group --no-create-home --home-dir /var/lib/spamguard --shell /usr/sbin/nologin spamguard \
    && install -d -o 10025 -m 700 /var/lib/spamguard
ENV PATH=/opt/spamguard/bin:$PATH SPAMGUARD_HOME=/var/lib/spamguard
USER 10025
VOLUME /var/lib/spamguard
ENTRYPOINT ["spamguard"]
CMD ["serve"]
