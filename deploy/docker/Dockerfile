# Build from the repository's root:
#
#   docker build -f deploy/docker/Dockerfile --target cpu -t proofmill .
#   docker build -f deploy/docker/Dockerfile --target gpu -t proofmill-gpu .

ARG BUILD_IMAGE=rust:1.95-bookworm
# The base image's C library must be no older than the build image's.
ARG BASE_IMAGE=debian:bookworm-slim

FROM ${BUILD_IMAGE} AS build
# Extra flags for cargo, such as --no-default-features, which builds only zkboo and vole, on the CPU.
ARG CARGO_FLAGS=
COPY . /src
RUN CARGO_PROFILE_RELEASE_STRIP=true CARGO_PROFILE_DEV_STRIP=true \
    cargo install --locked --path /src/services/cli --root /out --target-dir /tmp/target ${CARGO_FLAGS} \
    && rm -rf /tmp/target \
    && mkdir /out/data /out/root \
    && mkdir -m 1777 /out/root/cache

FROM ${BASE_IMAGE} AS cpu
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/bin/proofmill /usr/local/bin/
# With no database URL, `serve` keeps SQLite here. Nothing else is written outside /tmp and /cache.
COPY --from=build --chown=65532:65532 /out/data /data
# Any user may write in /cache, and a worker makes its own private folder there.
COPY --from=build /out/root/ /
WORKDIR /data
VOLUME /data /tmp /cache
USER 65532:65532
ENV PROOFMILL_LISTEN=0.0.0.0:50051 PROOFMILL_METRICS_LISTEN=0.0.0.0:9464 PROOFMILL_DISK_CACHE_DIR=/cache/proofmill
EXPOSE 50051 9464
ENTRYPOINT ["proofmill"]
CMD ["--help"]

# The Vulkan loader, and the libraries that NVIDIA's driver links to. The driver itself comes from
# the host. `docker run --gpus` does not always bring the manifests that name the driver to the
# loaders, so the image has its own. A runtime that does bring them mounts them over these.
FROM cpu AS gpu
USER 0:0
RUN apt-get update \
    && apt-get install -y --no-install-recommends libegl1 libvulkan1 libxext6 \
    && rm -rf /var/lib/apt/lists/* \
    && mkdir -p /etc/vulkan/icd.d /usr/share/glvnd/egl_vendor.d \
    && echo '{"file_format_version": "1.0.0", "ICD": {"library_path": "libGLX_nvidia.so.0", "api_version": "1.3.0"}}' \
        >/etc/vulkan/icd.d/nvidia_icd.json \
    && echo '{"file_format_version": "1.0.0", "ICD": {"library_path": "libEGL_nvidia.so.0"}}' \
        >/usr/share/glvnd/egl_vendor.d/10_nvidia.json
USER 65532:65532
# GKE mounts the driver in this folder, and does not tell the linker.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,graphics,utility LD_LIBRARY_PATH=/usr/local/nvidia/lib64

# The default target, for a build with no --target.
FROM cpu
