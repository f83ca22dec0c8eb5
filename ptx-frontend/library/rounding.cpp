// Arithmetic in the directed rounding modes, from arithmetic that rounds to nearest: no control register changes.
#include "ptx-frontend/library/bits.h"

namespace microcuda::ptx {
namespace {

// Whether a * b + c < 0, given that the two are not both -0. A residual that underflows keeps its sign, and one
// that cancels is +0, so no operand needs scaling.
bool isNegative(double a, double b, double c) {
    const double residual = fma(a, b, c);
    return choose(isNaN(residual), false, signOf(residual));
}

} // namespace

extern "C" {

float mc_add_f32(float a, float b, Rounding mode) { return exactSum(a, b, mode).directed(mode); }

double mc_add_f64(double a, double b, Rounding mode) { return exactSum(a, b, mode).directed(mode); }

double mc_mul_f64(double a, double b, Rounding mode) {
    const double product = a * b;
    return Rounded{product, isNegative(a, b, -product), isNegative(-a, b, product)}.directed(mode);
}

double mc_div_f64(double a, double b, Rounding mode) {
    const double quotient = a / b;
    const double dividend = choose(signOf(b), -a, a);
    return Rounded{quotient, isNegative(-quotient, abs(b), dividend), isNegative(quotient, abs(b), -dividend)}.directed(
        mode);
}

double mc_sqrt_f64(double a, Rounding mode) {
    const double root = __builtin_elementwise_sqrt(a);
    return Rounded{root, isNegative(-root, root, abs(a)), isNegative(root, root, -a)}.directed(mode);
}

// The .ftz forms judge a result after rounding it with an unbounded exponent, which doubling it stands in for.
float mc_narrow(double x, Rounding mode, uint32_t flush) {
    const float result = narrowed(x).directed(mode);
    if (!flush)
        return result;
    return choose(abs(narrowed(x + x).directed(mode)) < 2 * smallestNormal, copySign(0.0F, result), result);
}

float mc_narrow_to_odd(double x) { return narrowed(x).odd(); }

float mc_odd_sum_f32(float a, float b) { return exactSum(a, b).odd(); }

// `mode` decides only the sign of a zero.
double mc_odd_sum_f64(double a, double b, Rounding mode) { return exactSum(a, b, mode).odd(); }

} // extern "C"

} // namespace microcuda::ptx
