// A divergent loop on 64-bit integers: the steps that each number takes to reach 1.
KERNEL void collatz(int n, GLOBAL int *RESTRICT steps) {
    int i = GLOBAL_X;
    if (i >= n)
        return;

    int count = 0;
    for (unsigned long value = i + 1; value != 1; count++)
        value = value & 1 ? 3 * value + 1 : value / 2;
    steps[i] = count;
}
