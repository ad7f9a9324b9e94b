# Like a rented GPU machine: a driver, but no Vulkan loader and no compiler.
FROM proofmill-test-base
RUN apt-get update \
    && apt-get install -y --no-install-recommends mesa-vulkan-drivers \
    && dpkg --purge --force-depends libvulkan1
