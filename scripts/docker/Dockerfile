# Adds gocomm to an image that has NCCL, such as the one that you train in. See docs/recipes.md.
#
#   docker build -f scripts/docker/Dockerfile --build-arg BASE=IMAGE -t gocomm .
ARG BASE=nvidia/cuda:12.8.1-runtime-ubuntu24.04

FROM golang:1.24-bookworm AS build
WORKDIR /src
COPY . .
RUN make install-links DESTDIR=/out

FROM ${BASE}
COPY --from=build /out/ /
ENTRYPOINT ["gocomm"]
CMD ["check", "-g", "all", "--backend", "nccl"]
