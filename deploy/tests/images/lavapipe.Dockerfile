# The GPU image, with a software driver in place of the one that a host would mount. The driver has
# NVIDIA's name, lies where GKE puts NVIDIA's, and brings no manifest. So only the image can find it.
ARG GPU_IMAGE
FROM ${GPU_IMAGE}
USER 0:0
RUN apt-get update && apt-get install -y --no-install-recommends mesa-vulkan-drivers \
    && rm -r /usr/share/vulkan/icd.d \
    && mkdir -p /usr/local/nvidia/lib64 \
    && mv /usr/lib/*/libvulkan_lvp.so /usr/local/nvidia/lib64/libGLX_nvidia.so.0
USER 65532:65532
