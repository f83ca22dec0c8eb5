// The rounds of SHA-256, unrolled, on a block made from the thread's number: 24 values are live throughout.
#define ROTATE(x, n) ((x) >> (n) | (x) << (32 - (n)))

KERNEL void sha256(int n, GLOBAL const unsigned int *RESTRICT constants, GLOBAL unsigned int *RESTRICT digests) {
    int i = GLOBAL_X;
    if (i >= n)
        return;

    unsigned int w[16], a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7, h = 8;
    for (int j = 0; j < 16; j++)
        w[j] = i * (2 * j + 1);
#pragma unroll
    for (int j = 0; j < 64; j++) {
        if (j >= 16) {
            unsigned int x = w[(j + 1) % 16], y = w[(j + 14) % 16];
            w[j % 16] +=
                (ROTATE(x, 7) ^ ROTATE(x, 18) ^ x >> 3) + w[(j + 9) % 16] + (ROTATE(y, 17) ^ ROTATE(y, 19) ^ y >> 10);
        }
        unsigned int t =
            h + (ROTATE(e, 6) ^ ROTATE(e, 11) ^ ROTATE(e, 25)) + ((e & f) ^ (~e & g)) + constants[j] + w[j % 16];
        unsigned int u = (ROTATE(a, 2) ^ ROTATE(a, 13) ^ ROTATE(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
        h = g, g = f, f = e, e = d + t, d = c, c = b, b = a, a = t + u;
    }
    digests[i] = a ^ e;
}
