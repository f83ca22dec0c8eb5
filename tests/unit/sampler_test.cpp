// Properties of the texture unit that recordings cannot show. Its answers are checked in tests/conformance/texture.
#include "libcuda/sampling/sampler.h"

#include <cuda.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <list>
#include <random>

namespace microcuda::sampling {
namespace {

// Memory that ends, or else begins, right at an inaccessible page.
class Fenced {
public:
    Fenced(size_t bytes, bool atEnd) {
        const size_t page = getpagesize(), usable = (bytes + page - 1) / page * page;
        size = usable + 2 * page;
        whole =
            static_cast<uint8_t *>(mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
        EXPECT_EQ(mprotect(whole + page, usable, PROT_READ | PROT_WRITE), 0);
        data = whole + page + (atEnd ? usable - bytes : 0);
    }
    Fenced(const Fenced &) = delete;
    ~Fenced() { munmap(whole, size); }

    uint8_t *data;

private:
    uint8_t *whole;
    size_t size;
};

struct Rows {
    alignas(64) Row rows[16] = {};
};

using Lane = std::array<uint32_t, 4>;

Lane laneOf(const Rows &results, unsigned lane) {
    return {results.rows[0][lane], results.rows[1][lane], results.rows[2][lane], results.rows[3][lane]};
}

Rows run(CpuTarget target, const void *object, McImageOperation operation, const Rows &operands, uint32_t lanes = ~0U,
         Fault expected = Fault::None) {
    Rows results;
    const Request request = {operation, lanes, operands.rows, results.rows};
    EXPECT_EQ(runImageOperation(target, reinterpret_cast<uint64_t>(object), request), expected);
    return results;
}

class Sampler : public testing::Test {
protected:
    uint32_t below(uint32_t bound) { return random() % bound; }

    template <class T>
    T oneOf(std::initializer_list<T> choices) {
        return choices.begin()[below(choices.size())];
    }

    Image randomImage(unsigned texelBytes, uint32_t width, uint32_t height, uint32_t slices) {
        const size_t pitch = size_t{width} * texelBytes, bytes = pitch * height * slices;
        uint8_t *texels = memory.emplace_back(bytes, below(2)).data;
        std::generate_n(texels, bytes, [&] { return static_cast<uint8_t>(random()); });
        return {texels, pitch, width, height, slices};
    }

    TextureSource randomSource(Shape shape) {
        TextureSource source = {shape, shape != Shape::Volume && shape != Shape::Buffer && below(2),
                                shape != Shape::Buffer && below(2)};
        do {
            source.format = below(2) ? oneOf({1, 2, 32}) : below(256);
            source.channels = 1 << below(3);
        } while (!texelFormat(source.format, source.channels));
        const uint32_t width = 1 + below(20), rows = shape == Shape::Cube ? width : 1 + below(9), depth = 1 + below(4);
        const uint32_t layers = (source.layered ? depth : 1) * (shape == Shape::Cube ? 6 : 1);
        levels.clear();
        memory.clear();
        for (unsigned level = 0; level < (source.mipmapped ? 3U : 1U); ++level) {
            const auto side = [&](uint32_t full) { return std::max(full >> level, 1U); };
            levels.push_back(randomImage(texelFormat(source.format, source.channels)->bytes(), side(width),
                                         shape <= Shape::Line ? 1 : side(rows),
                                         shape == Shape::Volume ? side(depth) : layers));
        }
        source.levels = levels;
        return source;
    }

    CUDA_TEXTURE_DESC randomSampling() {
        CUDA_TEXTURE_DESC sampling = {};
        for (CUaddress_mode &mode : sampling.addressMode)
            mode = static_cast<CUaddress_mode>(below(4));
        sampling.filterMode = static_cast<CUfilter_mode>(below(2));
        sampling.mipmapFilterMode = static_cast<CUfilter_mode>(below(2));
        sampling.flags = below(128);
        sampling.maxAnisotropy = oneOf({0, 0, 5});
        sampling.maxMipmapLevelClamp = 9;
        for (float &channel : sampling.borderColor)
            channel = std::bit_cast<float>(wildWord());
        return sampling;
    }

    uint32_t wildWord() {
        const float special = oneOf({NAN, INFINITY, -INFINITY, 3e38F, -3e38F, 0.0F, 1.0F, 1e-40F, 0x1p31F});
        const float moderate = static_cast<float>(below(4000)) / oneOf({100.0F, 2000.0F}) - oneOf({0.0F, 2.0F});
        return oneOf<uint32_t>({static_cast<uint32_t>(random()), below(24) - 2, std::bit_cast<uint32_t>(special),
                                std::bit_cast<uint32_t>(moderate), std::bit_cast<uint32_t>(moderate)});
    }

    // Half the time all lanes agree but one, so that the paths for coherent warps are taken too.
    Rows wildOperands() {
        Rows operands;
        const bool coherent = below(2);
        for (Row &row : operands.rows) {
            std::ranges::generate(row, [&] { return wildWord(); });
            if (coherent)
                std::fill(row, row + McWarpSize - 1, wildWord());
        }
        return operands;
    }

    std::mt19937 random{1}; // NOLINT(bugprone-random-generator-seed): the tests must repeat
    std::list<Fenced> memory;
    std::vector<Image> levels;
    const CpuTarget best = hostTargets().front();
};

TEST_F(Sampler, AnyFetchStaysInTheImageAndIsTheSameAloneAndOnEveryTarget) {
    for (int round = 0; round < 3000; ++round) {
        const auto shape = static_cast<Shape>(below(5));
        const TextureSource source = randomSource(shape);
        const CUDA_TEXTURE_DESC sampling = randomSampling();
        constexpr uint8_t geometries[] = {McImage1D, McImage1D, McImage2D, McImage3D, McImageCube};
        const int geometry = geometries[below(8) ? static_cast<int>(shape) : below(5)];
        McImageOperation operation = {static_cast<uint8_t>(below(4)), static_cast<uint8_t>(geometry),
                                      static_cast<uint8_t>(below(4)), static_cast<uint8_t>(below(8))};
        if (geometry != McImage3D && below(2))
            operation.geometry |= McImageLayered;
        const Rows operands = wildOperands();

        const Texture texture(source, sampling, best);
        const Rows together = run(best, &texture, operation, operands);
        for (const CpuTarget target : hostTargets()) {
            const Texture same(source, sampling, target);
            const unsigned lane = below(McWarpSize);
            ASSERT_EQ(laneOf(run(target, &same, operation, operands, 1U << lane), lane), laneOf(together, lane))
                << "round " << round << " on " << nameOf(target);
        }
    }
}

TEST_F(Sampler, SpecializedRoutinesAgreeWithTheGeneralOne) {
    int specialized = 0;
    for (int round = 0; round < 2000; ++round) {
        const TextureSource source = randomSource(Shape::Plane);
        const CUDA_TEXTURE_DESC sampling = randomSampling();
        const Rows operands = wildOperands();
        for (const CpuTarget target : hostTargets()) {
            Texture texture(source, sampling, target);
            specialized += texture.plain != nullptr;
            const Rows fast = run(target, &texture, {McImageSample, McImage2D}, operands);
            texture.plain = nullptr;
            const Rows general = run(target, &texture, {McImageSample, McImage2D}, operands);
            for (unsigned lane = 0; lane < McWarpSize; ++lane)
                ASSERT_EQ(laneOf(fast, lane), laneOf(general, lane)) << "round " << round << " on " << nameOf(target);
        }
    }
    EXPECT_GT(specialized, 500);
}

TEST_F(Sampler, AnySurfaceAccessStaysInTheImage) {
    for (int round = 0; round < 2000; ++round) {
        memory.clear();
        const uint32_t channels = 1 << below(3);
        const Image image = randomImage(4 * channels, 4 + 4 * below(5), 1 + below(4), 1 + below(3));
        McSurface surface = {McSurfaceTag, 4 * channels, image.texels, image.pitch,
                             image.width,  image.height, image.slices};
        surface.format = CU_AD_FORMAT_UNSIGNED_INT32;
        surface.channels = channels;
        const auto action = oneOf({McImageLoad, McImageStore, McImageStoreFormatted, McImageReduce});
        const McImageOperation operation = {static_cast<uint8_t>(action), static_cast<uint8_t>(1 + below(3)),
                                            static_cast<uint8_t>(action == McImageReduce ? below(5) : 1 << below(5)),
                                            oneOf<uint8_t>({McImageClamp, McImageZero, McImageZero | McImageWide})};
        Rows operands = wildOperands();
        for (uint32_t &x : operands.rows[0])
            x &= ~15U;
        for (const CpuTarget target : hostTargets())
            run(target, &surface, operation, operands, random() | 1);
    }
}

TEST_F(Sampler, ConsecutiveStoresOfEverySizeLandInOrder) {
    for (const CpuTarget target : hostTargets()) {
        for (const uint8_t size : {1, 2, 4, 8, 16}) {
            const Image image = randomImage(1, McWarpSize * size, 1, 1);
            const McSurface surface = {McSurfaceTag, 1, image.texels, image.pitch, image.width};
            Rows operands = wildOperands();
            for (unsigned lane = 0; lane < McWarpSize; ++lane)
                operands.rows[0][lane] = lane * size;
            run(target, &surface, {McImageStore, McImage1D, size}, operands);
            for (unsigned i = 0; i < image.width; ++i)
                ASSERT_EQ(image.texels[i], operands.rows[1 + i % size / 4][i / size] >> i % size % 4 * 8 & 0xff);
        }
    }
}

TEST_F(Sampler, OnlyActiveLanesFault) {
    const Image image = randomImage(4, 8, 1, 1);
    const McSurface surface = {McSurfaceTag, 4, image.texels, image.pitch, image.width};
    Rows operands;
    operands.rows[0][3] = 32;
    operands.rows[0][20] = 2;
    const McImageOperation load = {McImageLoad, McImage1D, 4};
    run(best, &surface, load, operands, ~(1U << 3 | 1U << 20));
    run(best, &surface, load, operands, 1U << 3, Fault::OutOfRange);
    run(best, &surface, load, operands, 1U << 20, Fault::Misaligned);
    run(best, &surface, {McImageSample, McImage2D}, operands, 1, Fault::BadHandle);
}

TEST_F(Sampler, ReachesTexelsBeyondFourGibibytes) {
    constexpr uint32_t width = 1 << 17, height = 1 << 13 | 2;
    const Image image = {memory.emplace_back(size_t{4} * width * height, true).data, 4 * width, width, height, 1};
    const float corner[] = {2, 4};
    std::memcpy(image.texels + image.pitch * height - sizeof corner, corner, sizeof corner);
    CUDA_TEXTURE_DESC sampling = {};
    Rows operands;
    operands.rows[0][0] = std::bit_cast<uint32_t>(width - 1.0F);
    operands.rows[1][0] = std::bit_cast<uint32_t>(height - 1.0F);
    for (const auto &[filter, expected] :
         {std::pair{CU_TR_FILTER_MODE_POINT, 4.0F}, {CU_TR_FILTER_MODE_LINEAR, 1.5F}}) {
        sampling.filterMode = filter;
        const Texture texture({Shape::Plane, false, false, CU_AD_FORMAT_FLOAT, 1, {&image, 1}}, sampling, best);
        EXPECT_EQ(std::bit_cast<float>(run(best, &texture, {McImageSample, McImage2D}, operands, 1).rows[0][0]),
                  expected);
    }
}

} // namespace
} // namespace microcuda::sampling
