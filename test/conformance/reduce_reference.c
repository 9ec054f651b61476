/* SPDX-License-Identifier: BSD-3-Clause */
#include "reduce_reference.h"

#include <math.h>
#include <string.h>

size_t reference_size(agate_type_t type)
{
    static const size_t sizes[TYPE_COUNT] = {1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 8, 8, 16};
    return sizes[type];
}

bool reference_defines(agate_type_t type, agate_op_t op)
{
    return type <= AGATE_UINT64 || op <= (type <= AGATE_DOUBLE ? AGATE_OP_MAX : AGATE_OP_PROD);
}

static uint64_t reduce_integers(uint64_t a, uint64_t b, uint64_t sign_bit, agate_op_t op)
{
    bool b_is_less = (b ^ sign_bit) < (a ^ sign_bit);
    const uint64_t results[OP_COUNT] = {
        a + b, a * b, b_is_less ? b : a, b_is_less ? a : b, a && b, a || b, !a != !b, a & b,
        a | b, a ^ b,
    };
    return results[op];
}

/* The magnitude that a 16-bit pattern would have if the top exponent were an ordinary one. */
static double magnitude(unsigned bits, agate_type_t type)
{
    int fraction_bits = type == AGATE_HALF ? 10 : 7, bias = type == AGATE_HALF ? 15 : 127;
    int exponent = (int) bits >> fraction_bits;
    unsigned fraction = bits & ((1U << fraction_bits) - 1);
    return exponent == 0 ? ldexp(fraction, 1 - bias - fraction_bits)
                         : ldexp(fraction + (1U << fraction_bits), exponent - bias - fraction_bits);
}

static unsigned infinity_of(agate_type_t type)
{
    return type == AGATE_HALF ? 0x7c00 : 0x7f80;
}

/* Finds the two neighbours by bisection, and takes the nearer or else the even one. */
static uint16_t nearest(double value, agate_type_t type)
{
    unsigned low = 0, high = infinity_of(type);
    if (isnan(value)) {
        return 0x7fff;
    }
    while (high - low > 1) {
        unsigned middle = (low + high) / 2;
        *(magnitude(middle, type) <= fabs(value) ? &low : &high) = middle;
    }
    double halfway = (magnitude(low, type) + magnitude(high, type)) / 2;
    bool up = fabs(value) > halfway || (fabs(value) == halfway && high % 2 == 0);
    return (uint16_t) ((up ? high : low) | (signbit(value) ? 0x8000 : 0));
}

static double load(const void *ptr, agate_type_t type)
{
    union {
        uint16_t bits;
        float single;
        double wide;
    } value;
    memcpy(&value, ptr, reference_size(type));
    if (type == AGATE_FLOAT || type == AGATE_DOUBLE) {
        return type == AGATE_FLOAT ? value.single : value.wide;
    }
    unsigned rest = value.bits & 0x7fffU;
    double special = rest == infinity_of(type) ? INFINITY : NAN;
    return copysign(rest < infinity_of(type) ? magnitude(rest, type) : special,
                    value.bits & 0x8000 ? -1 : 1);
}

static void store(void *ptr, double value, agate_type_t type)
{
    if (type == AGATE_DOUBLE) {
        memcpy(ptr, &value, sizeof value);
    } else if (type == AGATE_FLOAT) {
        memcpy(ptr, &(float){(float) value}, sizeof(float));
    } else {
        memcpy(ptr, &(uint16_t){nearest(value, type)}, sizeof(uint16_t));
    }
}

static agate_type_t part_of(agate_type_t type)
{
    if (type < AGATE_COMPLEX_FLOAT) {
        return type;
    }
    return type == AGATE_COMPLEX_FLOAT ? AGATE_FLOAT : AGATE_DOUBLE;
}

static double product(double a, double b, agate_type_t type)
{
    return type == AGATE_FLOAT ? (float) (a * b) : a * b;
}

static void reduce_complex(char *dst, const char *a, const char *b, agate_type_t part,
                           agate_op_t op)
{
    size_t half = reference_size(part);
    double ar = load(a, part), ai = load(a + half, part), br = load(b, part),
           bi = load(b + half, part);
    bool sum = op == AGATE_OP_SUM;
    store(dst, sum ? ar + br : product(ar, br, part) - product(ai, bi, part), part);
    store(dst + half, sum ? ai + bi : product(ar, bi, part) + product(ai, br, part), part);
}

void reference_reduce(void *dst, const void *a, const void *b, agate_type_t type, agate_op_t op)
{
    size_t size = reference_size(type);
    if (type <= AGATE_UINT64) {
        uint64_t left = 0, right = 0, sign_bit = type % 2 == 0 ? UINT64_C(1) << (8 * size - 1) : 0;
        memcpy(&left, a, size);
        memcpy(&right, b, size);
        memcpy(dst, &(uint64_t){reduce_integers(left, right, sign_bit, op)}, size);
    } else if (type >= AGATE_COMPLEX_FLOAT) {
        reduce_complex(dst, a, b, part_of(type), op);
    } else {
        double left = load(a, type), right = load(b, type);
        const double results[] = {left + right, left * right, right < left ? right : left,
                                  right > left ? right : left};
        store(dst, results[op], type);
    }
}

bool reference_equal(const void *a, const void *b, agate_type_t type)
{
    agate_type_t part = part_of(type);
    for (size_t at = 0; at < reference_size(type); at += reference_size(part)) {
        const char *left = (const char *) a + at, *right = (const char *) b + at;
        if (memcmp(left, right, reference_size(part)) != 0 &&
            !(type > AGATE_UINT64 && isnan(load(left, part)) && isnan(load(right, part)))) {
            return false;
        }
    }
    return true;
}
