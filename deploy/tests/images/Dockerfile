# Stand-ins for the public images, with as much of their behaviour as our files rely on.

FROM proofmill-test-base AS compiler
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates gcc libc6-dev && mkdir /cargo
ENV CARGO_HOME=/cargo CARGO_NET_OFFLINE=true

FROM proofmill-test-base AS servers
RUN useradd --system --user-group --uid 999 postgres \
    && apt-get update \
    && apt-get install -y --no-install-recommends postgresql-15 prometheus redis-server

FROM servers AS redis

FROM servers AS prometheus
RUN install -d -o nobody /prometheus
USER nobody
ENTRYPOINT ["prometheus"]

FROM servers AS postgres
RUN install -d -o postgres -m 1777 /var/lib/postgresql/data
ENV PGDATA=/var/lib/postgresql/data PATH=/usr/lib/postgresql/15/bin:/usr/bin:/bin
USER postgres
COPY postgres.sh /
ENTRYPOINT ["sh", "/postgres.sh"]
