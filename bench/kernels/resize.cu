// Bilinear resize of an RGBA8 image, sampled by the texture unit or by OpenCL's image functions.
KERNEL void resize(IMAGE source, int width, int height, float step_x, float step_y, GLOBAL uchar4 *RESTRICT out) {
    int x = GLOBAL_X, y = GLOBAL_Y;
    if (x >= width || y >= height)
        return;
    float4 c = SAMPLE(source, (x + 0.5f) * step_x, (y + 0.5f) * step_y);
    out[y * width + x] = make_uchar4((unsigned char)(c.x * 255.0f + 0.5f), (unsigned char)(c.y * 255.0f + 0.5f),
                                     (unsigned char)(c.z * 255.0f + 0.5f), (unsigned char)(c.w * 255.0f + 0.5f));
}
