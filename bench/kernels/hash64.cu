// Rounds of a 64-bit mixing function: multiplications, shifts and rotations.
KERNEL void hash64(int n, int rounds, GLOBAL const unsigned long *RESTRICT keys,
                   GLOBAL unsigned long *RESTRICT hashes) {
    int i = GLOBAL_X;
    if (i >= n)
        return;

    unsigned long key = keys[i], state = key;
    for (int round = 0; round < rounds; round++) {
        state = (state ^ (state >> 29)) * 0xd6e8feb86659fd93UL + key;
        state = (state << 23 | state >> 41) ^ round;
    }
    hashes[i] = state;
}
