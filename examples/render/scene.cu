// A small ray tracer: a ring of spheres around a mirror, on a chequered floor, with soft shadows.
// It is ordinary CUDA, written with no thought of a CPU.

struct Vec {
    float x, y, z;
};

__device__ Vec operator+(Vec a, Vec b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
__device__ Vec operator-(Vec a, Vec b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
__device__ Vec operator*(Vec a, Vec b) { return {a.x * b.x, a.y * b.y, a.z * b.z}; }
__device__ Vec operator*(Vec a, float s) { return {a.x * s, a.y * s, a.z * s}; }
__device__ float dot(Vec a, Vec b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
__device__ Vec unit(Vec a) { return a * (1 / sqrtf(dot(a, a))); }
__device__ Vec mix(Vec a, Vec b, float t) { return a + (b - a) * t; }

struct Sphere {
    Vec centre;
    float radius;
    Vec colour;
    float mirror;
};

constexpr int sphereCount = 8;
constexpr int floorIndex = sphereCount;
constexpr int nothing = -1;

__constant__ Sphere spheres[sphereCount] = {
    {{0, 1.2f, 0}, 1.2f, {0.9f, 0.9f, 0.9f}, 0.9f},
    {{-2.7f, 0.6f, -0.6f}, 0.6f, {0.9f, 0.08f, 0.06f}, 0.1f},
    {{-1.4f, 0.4f, -2.1f}, 0.4f, {0.95f, 0.45f, 0.03f}, 0.1f},
    {{0.3f, 0.3f, -2.6f}, 0.3f, {0.9f, 0.8f, 0.05f}, 0.1f},
    {{1.8f, 0.45f, -1.8f}, 0.45f, {0.08f, 0.65f, 0.15f}, 0.1f},
    {{3.0f, 0.65f, 0.1f}, 0.65f, {0.05f, 0.3f, 0.9f}, 0.1f},
    {{2.6f, 0.8f, 3.4f}, 0.8f, {0.45f, 0.1f, 0.8f}, 0.1f},
    {{-3.0f, 0.9f, 3.0f}, 0.9f, {0.9f, 0.65f, 0.3f}, 0.6f},
};

struct Hit {
    int object;
    float distance;
};

__device__ Hit trace(Vec origin, Vec direction) {
    Hit hit = {nothing, 1e4f};
    if (direction.y < -1e-4f)
        hit = {floorIndex, -origin.y / direction.y};
#pragma unroll 1
    for (int index = 0; index < sphereCount; ++index) {
        const Vec offset = spheres[index].centre - origin;
        const float along = dot(offset, direction);
        const float depth = spheres[index].radius * spheres[index].radius - dot(offset, offset) + along * along;
        if (along > 0 && depth > 0 && along - sqrtf(depth) < hit.distance)
            hit = {index, along - sqrtf(depth)};
    }
    return hit;
}

__device__ Vec sky(Vec direction) {
    return mix({0.85f, 0.88f, 0.95f}, {0.1f, 0.3f, 0.8f}, __saturatef(2 * direction.y));
}

// Uniform in [-0.5, 0.5).
__device__ float jitter(unsigned &state) {
    state = state * 747796405u + 2891336453u;
    const unsigned word = (state ^ (state >> 15)) * 2246822519u;
    return (word >> 8) / 16777216.0f - 0.5f;
}

__device__ Vec radiance(Vec origin, Vec direction, unsigned &random) {
    Vec light = {0, 0, 0}, filter = {1, 1, 1};
    for (int bounce = 0; bounce < 4; ++bounce) {
        const Hit hit = trace(origin, direction);
        if (hit.object == nothing)
            return light + filter * sky(direction);

        const Vec point = origin + direction * hit.distance;
        Vec normal = {0, 1, 0}, colour = {0.7f, 0.7f, 0.7f};
        float mirror = 0.15f;
        if (hit.object != floorIndex) {
            const Sphere &sphere = spheres[hit.object];
            normal = unit(point - sphere.centre), colour = sphere.colour, mirror = sphere.mirror;
        } else if (((int)floorf(point.x) + (int)floorf(point.z)) & 1) {
            colour = {0.1f, 0.11f, 0.14f};
        }
        origin = point + normal * 1e-3f;

        const Vec sun = unit(Vec{-4, 6, -4} + Vec{jitter(random), jitter(random), jitter(random)});
        const float lit = trace(origin, sun).object == nothing ? fmaxf(dot(normal, sun), 0) : 0;
        const float haze = __saturatef(hit.distance * hit.distance / 2500);
        light = light + filter * mix(colour * (0.2f + lit) * (1 - mirror), sky(direction), haze);
        filter = filter * mix({1, 1, 1}, colour, mirror) * (mirror * (1 - haze));
        direction = direction - normal * (2 * dot(direction, normal));
    }
    return light;
}

__device__ unsigned char encode(float linear) { return (unsigned char)(255 * sqrtf(__saturatef(linear)) + 0.5f); }

extern "C" __global__ void render(uchar4 *picture, int width, int height, int samples) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height)
        return;

    unsigned random = (y * width + x) * 2654435761u;
    Vec sum = {0, 0, 0};
    for (int sample = 0; sample < samples; ++sample) {
        const float right = (x + jitter(random) - 0.5f * width) / height;
        const float up = (0.5f * height - y - jitter(random)) / height;
        sum = sum + radiance({0, 2.3f, -7.5f}, unit({right, up - 0.3f, 1.45f}), random);
    }
    const Vec mean = sum * (1.0f / samples);
    picture[y * width + x] = make_uchar4(encode(mean.x), encode(mean.y), encode(mean.z), 255);
}
