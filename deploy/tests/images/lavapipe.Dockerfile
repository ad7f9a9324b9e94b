# The GPU image, with a software driver in place of the one that a host would mount.
ARG GPU_IMAGE
FROM ${GPU_IMAGE}
USER 0:0
RUN apt-get update && apt-get install -y --no-install-recommends mesa-vulkan-drivers
USER 65532:65532
