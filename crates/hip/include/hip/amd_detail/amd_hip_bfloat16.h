/* Libraries include this part of AMD's headers by name. */
#include "../hip_bfloat16.h"
