// A running median: each thread sorts its window by insertion, in an array of its own.
#define WINDOW 15

KERNEL void median(int n, int window, GLOBAL const float *RESTRICT in, GLOBAL float *RESTRICT out) {
    int i = GLOBAL_X;
    if (i >= n)
        return;

    float sorted[WINDOW];
    for (int k = 0; k < window; k++) {
        float value = in[i + k];
        int j = k;
        for (; j > 0 && sorted[j - 1] > value; j--)
            sorted[j] = sorted[j - 1];
        sorted[j] = value;
    }
    out[i] = sorted[window / 2];
}
