// One core's peak rate of f32 fused multiply-adds: independent chains, in the widest registers, with no memory access.

#ifdef __AVX512F__
enum { Lanes = 16 };
#elif defined __AVX__
enum { Lanes = 8 };
#else
enum { Lanes = 4 };
#endif
enum { Chains = 12 };

typedef float Vector __attribute__((vector_size(Lanes * sizeof(float))));

volatile Vector unknown;

// Returns the number of floating-point operations done.
long spin(long rounds) {
    const Vector factor = unknown, term = unknown;
    Vector chains[Chains];
    for (int chain = 0; chain < Chains; ++chain)
        chains[chain] = unknown;
    for (long round = 0; round < rounds; ++round)
#pragma GCC unroll Chains
        for (int chain = 0; chain < Chains; ++chain)
            chains[chain] = chains[chain] * factor + term;
    for (int chain = 0; chain < Chains; ++chain)
        unknown = chains[chain];
    return 2L * Lanes * Chains * rounds;
}
