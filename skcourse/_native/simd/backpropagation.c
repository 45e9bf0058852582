#include "backpropagation.h"

#include <math.h>

#include "exponential.h"

#define NAME(name) EXPANDED(name, REAL)

#define REAL float
#define TABLE loops32_at
#define ABS fabsf
#define SQRT sqrtf
#define NEGLIGIBLE 1e-17f
#define NEGLIGIBLE_SQUARE 1e-37f
#include "backpropagation_loops.h"

#define REAL double
#define TABLE loops64_at
#define ABS fabs
#define SQRT sqrt
#define NEGLIGIBLE 1e-140
#define NEGLIGIBLE_SQUARE 1e-300
#include "backpropagation_loops.h"
