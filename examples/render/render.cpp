// An ordinary CUDA driver-API program, which knows nothing of MicroCUDA: it renders scene.cu into a PNG file.
//
//     render PICTURE.png [WIDTH HEIGHT]
#include "scene_fatbin.h"

#include <cuda.h>
#define STB_IMAGE_WRITE_IMPLEMENTATION
#include <stb/stb_image_write.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

namespace {

void check(CUresult result, const char *call) {
    if (result == CUDA_SUCCESS)
        return;
    const char *name = "an unknown error";
    cuGetErrorName(result, &name);
    (void)std::fprintf(stderr, "render: %s gave %s\n", call, name);
    std::exit(1);
}
#define CHECK(call) check(call, #call)

int parseSize(const char *text) {
    char *end = nullptr;
    const long size = std::strtol(text, &end, 10);
    return *end == '\0' && size > 0 && size <= 16384 ? static_cast<int>(size) : 0;
}

} // namespace

int main(int argc, char **argv) {
    int width = argc == 4 ? parseSize(argv[2]) : 1280, height = argc == 4 ? parseSize(argv[3]) : 720, samples = 16;
    if ((argc != 2 && argc != 4) || !width || !height) {
        (void)std::fputs("usage: render PICTURE.png [WIDTH HEIGHT]\n", stderr);
        return 2;
    }

    CUdevice device = 0;
    CUcontext context = nullptr;
    CUmodule module = nullptr;
    CUfunction kernel = nullptr;
    char deviceName[256];
    CHECK(cuInit(0));
    CHECK(cuDeviceGet(&device, 0));
    CHECK(cuDeviceGetName(deviceName, sizeof deviceName, device));
    CHECK(cuDevicePrimaryCtxRetain(&context, device));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuModuleLoadData(&module, sceneFatbin));
    CHECK(cuModuleGetFunction(&kernel, module, "render"));

    constexpr int channels = 4, tile = 16;
    std::vector<unsigned char> pixels(size_t{channels} * width * height);
    CUdeviceptr picture = 0;
    CHECK(cuMemAlloc(&picture, pixels.size()));

    const auto start = std::chrono::steady_clock::now();
    void *arguments[] = {&picture, &width, &height, &samples};
    CHECK(cuLaunchKernel(kernel, (width + tile - 1) / tile, (height + tile - 1) / tile, 1, tile, tile, 1, 0, nullptr,
                         arguments, nullptr));
    CHECK(cuCtxSynchronize());
    const std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - start;

    CHECK(cuMemcpyDtoH(pixels.data(), picture, pixels.size()));
    CHECK(cuDevicePrimaryCtxRelease(device));
    if (!stbi_write_png(argv[1], width, height, channels, pixels.data(), 0)) {
        std::perror(argv[1]);
        return 1;
    }
    std::printf("Rendered %d x %d pixels, %d samples each, in %.0f ms on %s\n", width, height, samples, elapsed.count(),
                deviceName);
    return 0;
}
