// Mirror spheres: each ray bounces until it misses, so neighbouring threads do unlike amounts of work.
KERNEL void raytrace(int width, int height, int count, int bounces, GLOBAL const float4 *RESTRICT spheres,
                     GLOBAL float *RESTRICT image) {
    int x = GLOBAL_X;
    int y = GLOBAL_Y;
    if (x >= width || y >= height)
        return;

    float ox = 0.0f, oy = 0.0f, oz = -6.0f;
    float dx = (x - 0.5f * width) / height, dy = (y - 0.5f * height) / height, dz = 1.0f;
    float scale = 1.0f / sqrtf(dx * dx + dy * dy + dz * dz);
    dx *= scale, dy *= scale, dz *= scale;

    float light = 0.0f, weight = 1.0f;
    for (int bounce = 0; bounce < bounces; bounce++) {
        float nearest = 1e9f;
        int hit = -1;
        for (int i = 0; i < count; i++) {
            float4 s = spheres[i];
            float px = s.x - ox, py = s.y - oy, pz = s.z - oz;
            float along = px * dx + py * dy + pz * dz;
            float inside = s.w * s.w - (px * px + py * py + pz * pz) + along * along;
            if (inside > 0.0f) {
                float t = along - sqrtf(inside);
                if (t > 1e-2f && t < nearest) {
                    nearest = t;
                    hit = i;
                }
            }
        }
        if (hit < 0) {
            light += weight * (0.5f + 0.5f * dy);
            break;
        }
        float4 s = spheres[hit];
        ox += nearest * dx, oy += nearest * dy, oz += nearest * dz;
        float nx = (ox - s.x) / s.w, ny = (oy - s.y) / s.w, nz = (oz - s.z) / s.w;
        float facing = dx * nx + dy * ny + dz * nz;
        light -= 0.3f * weight * facing;
        weight *= 0.6f;
        dx -= 2.0f * facing * nx, dy -= 2.0f * facing * ny, dz -= 2.0f * facing * nz;
    }
    image[y * width + x] = light;
}
