// Channel descriptions, the descriptions of texture objects as they are read back, and the copies that wrap rows.
// flags: -Wno-deprecated-declarations
#include "check.h"

cudaArray_t makeArray(cudaChannelFormatDesc format) {
    cudaArray_t array;
    CHECK(cudaMallocArray(&array, &format, 8, 4, cudaArraySurfaceLoadStore));
    return array;
}

int main() {
    setvbuf(stdout, nullptr, _IOLBF, 0);
    const auto u = cudaChannelFormatKindUnsigned, s = cudaChannelFormatKindSigned, f = cudaChannelFormatKindFloat;
    const cudaChannelFormatDesc formats[] = {
        {8, 0, 0, 0, u},  {16, 16, 0, 0, s}, {32, 0, 0, 0, u}, {16, 16, 16, 16, f}, {32, 32, 0, 0, f},
        {8, 8, 8, 0, u},  {8, 16, 0, 0, u},  {8, 0, 0, 0, f},  {64, 0, 0, 0, f},    {0, 8, 0, 0, u},
        {8, 0, 0, 0, cudaChannelFormatKindNone}};
    for (const cudaChannelFormatDesc &format : formats) {
        cudaArray_t array;
        const cudaError_t error = cudaMallocArray(&array, &format, 8, 4);
        printf("%d,%d,%d,%d kind %d: %s\n", format.x, format.y, format.z, format.w, format.f, cudaGetErrorName(error));
        if (error) continue;
        cudaChannelFormatDesc back;
        CHECK(cudaGetChannelDesc(&back, array));
        EXPECT(back.x == format.x && back.y == format.y && back.z == format.z && back.w == format.w && back.f == format.f);
        for (int mode = 0; mode < 8; mode++) {
            cudaResourceDesc resource = {cudaResourceTypeArray};
            resource.res.array.array = array;
            cudaTextureDesc sampler = {}, read;
            sampler.readMode = cudaTextureReadMode(mode & 1);
            sampler.filterMode = cudaTextureFilterMode(mode >> 1 & 1);
            sampler.mipmapFilterMode = cudaTextureFilterMode(mode >> 2);
            sampler.addressMode[1] = cudaAddressModeBorder, sampler.normalizedCoords = 1;
            cudaTextureObject_t texture;
            const cudaError_t made = cudaCreateTextureObject(&texture, &resource, &sampler, nullptr);
            printf("  mode %d: %s", mode, cudaGetErrorName(made));
            if (!made) {
                CHECK(cudaGetTextureObjectTextureDesc(&read, texture));
                printf(", read %d, filter %d, address %d, normalised %d", read.readMode, read.filterMode,
                       read.addressMode[1], read.normalizedCoords);
                CHECK(cudaDestroyTextureObject(texture));
            }
            printf("\n");
        }
        CHECK(cudaFreeArray(array));
    }

    cudaArray_t array;
    SHOW(cudaMallocArray(&array, formats, 0, 4));
    SHOW(cudaMallocArray(&array, formats, 8, 4, cudaArrayLayered));
    SHOW(cudaMallocArray(&array, nullptr, 8, 4));
    SHOW(cudaMalloc3DArray(&array, formats, make_cudaExtent(0, 0, 0)));
    SHOW(cudaMalloc3DArray(&array, formats, make_cudaExtent(8, 0, 2)));
    SHOW(cudaMalloc3DArray(&array, formats, make_cudaExtent(8, 4, 6), cudaArrayCubemap));
    SHOW(cudaMalloc3DArray(&array, formats, make_cudaExtent(8, 0, 3), cudaArrayLayered));
    cudaExtent extent;
    unsigned flags;
    CHECK(cudaArrayGetInfo(nullptr, &extent, &flags, array));
    printf("%zux%zux%zu, flags %u\n", extent.width, extent.height, extent.depth, flags);
    SHOW(cudaArrayGetInfo(nullptr, &extent, &flags, nullptr));
    SHOW(cudaDestroyTextureObject(0));
    SHOW(cudaDestroySurfaceObject(0));

    float *device = upload(noise<float>(1024, 100));
    cudaResourceDesc resource = {cudaResourceTypePitch2D}, back;
    resource.res.pitch2D = {device, formats[4], 5, 3, 512};
    cudaTextureDesc sampler = {};
    cudaTextureObject_t texture;
    CHECK(cudaCreateTextureObject(&texture, &resource, &sampler, nullptr));
    CHECK(cudaGetTextureObjectResourceDesc(&back, texture));
    printf("pitched: type %d, same memory %d, y bits %d, %zux%zu, pitch %zu\n", back.resType,
           back.res.pitch2D.devPtr == device, back.res.pitch2D.desc.y, back.res.pitch2D.width, back.res.pitch2D.height,
           back.res.pitch2D.pitchInBytes);
    cudaSurfaceObject_t surface;
    SHOW(cudaCreateSurfaceObject(&surface, &resource));

    // Rows are 32 bytes long.
    cudaArray_t first = makeArray(formats[2]), second = makeArray(formats[2]), narrow = makeArray(formats[0]);
    std::vector<char> bytes = noise<char>(128, 100), result(128);
    CHECK(cudaMemcpyToArray(first, 0, 0, result.data(), 128, cudaMemcpyHostToDevice));
    CHECK(cudaMemcpyToArray(second, 0, 0, result.data(), 128, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpyToArray(first, 24, 0, bytes.data(), 80, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpyArrayToArray(second, 4, 1, first, 28, 0, 64));
    SHOW(cudaMemcpyFromArray(result.data(), second, 8, 0, 120, cudaMemcpyDeviceToHost));
    printf("wrapped %08x\n", digest(result));
    SHOW(cudaMemcpyToArray(first, 0, 3, bytes.data(), 64, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpyToArray(first, 0, 0, bytes.data(), 32, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy2DToArray(first, 0, 0, bytes.data(), 16, 32, 2, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy2DToArray(first, 0, 0, bytes.data(), 32, 32, 2, cudaMemcpyHostToHost));
    SHOW(cudaMemcpy2DToArray(first, 0, 0, bytes.data(), 32, 32, 2, cudaMemcpyDefault));
    SHOW(cudaMemcpy2DFromArray(result.data(), 32, first, 0, 0, 32, 2, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy2DArrayToArray(second, 0, 0, first, 0, 0, 32, 2, cudaMemcpyHostToDevice));
    cudaMemcpy3DParms copy = {};
    copy.srcArray = first, copy.dstArray = narrow, copy.extent = {2, 2, 1}, copy.kind = cudaMemcpyDeviceToDevice;
    SHOW(cudaMemcpy3D(&copy));
    copy.dstArray = second, copy.dstPtr.ptr = device;
    SHOW(cudaMemcpy3D(&copy));
    SHOW(cudaMemcpy2DToArray(nullptr, 0, 0, bytes.data(), 32, 32, 2, cudaMemcpyHostToDevice));
}
