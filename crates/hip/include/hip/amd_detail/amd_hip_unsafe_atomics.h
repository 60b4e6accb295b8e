/* Libraries include this part of AMD's headers by name. */
#include "../device_functions.h"
