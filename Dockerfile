# Untried: this file has not been built. It runs the commands that CI runs.
#
#   docker build -t keel . && docker run --rm -v "$PWD:/work" keel --config keel::quickstart.yaml
FROM ubuntu:24.04 AS build
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates curl git
WORKDIR /source
COPY . .
RUN ./dev package && mkdir /opt/keel && tar -xf build/cpu/keel-*.tar.gz -C /opt/keel --strip-components=1

FROM ubuntu:24.04
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/keel /opt/keel
ENV PATH=/opt/keel/bin:$PATH
WORKDIR /work
ENTRYPOINT ["trainer"]
