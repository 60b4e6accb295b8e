/* Libraries include this part of AMD's headers by name. */
#include "../hip_fp16.h"
