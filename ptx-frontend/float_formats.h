// Single values of every float format: conversion, and the modifiers that many instructions share. Packed types go
// through eachLane.
#pragma once

#include "ptx-frontend/library/rounding.h"
#include "ptx-frontend/value.h"

#include <functional>

namespace microcuda::ptx {

// Calls a pure function of the device library. C++ numbers among the operands are u32; the first is not one.
Value callLibrary(std::string_view name, Type result, const Values &operands);

// Applies `scalar` to the first lanes of the operands, then to the second, and packs what it gives.
Value eachLane(const Values &operands, const std::function<Value(const Values &)> &scalar);

// Exactly, to f32; an f64 stays as it is.
Value widen(Value x);
// From f32 or f64, rounding once. `finite` is .satfinite.
Value narrow(Value x, Type format, Rounding rounding = Rounding::Nearest, bool finite = false);

Value isNaN(Value x);
Value magnitude(Value x);
Value signedZero(Value x);
Value flushSubnormal(Value x); // .ftz
Value canonicalNaN(Value x);   // every bit but the sign, in place of any NaN; takes packed types too

// These take and give f32 or f64. The first two turn -0 into +0.
Value saturate(Value x); // .sat: to [0, 1], and NaN to 0
Value rectify(Value x);  // .relu
Value roundToIntegral(Value x, Rounding rounding);

double smallestNormal(Type format);

} // namespace microcuda::ptx
