/* Libraries include this part of AMD's headers by name. */
#include "../hip_vector_types.h"
