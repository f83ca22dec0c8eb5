// Contended atomics: every thread adds to one of a few global counters, and some to one more.
KERNEL void tally(int n, int bins, GLOBAL const unsigned int *RESTRICT values, GLOBAL unsigned int *totals) {
    int i = GLOBAL_X;
    if (i >= n)
        return;

    unsigned int value = values[i];
    atomicAdd(&totals[value % bins], value >> 24);
    if (value & 256)
        atomicAdd(&totals[bins], 1u);
}
