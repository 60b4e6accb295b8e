/* Textures and surfaces need a GPU's sampling hardware. Their names exist so that a program that
 * uses them is told so, and one that only mentions them in unused helpers still compiles. */
#pragma once

#include "../driver_types.h"
#include "api_errors.h"

#define __AQLGRAPH_NO_TEXTURES \
  "aqlgraph does not support textures or surfaces: read and write through an ordinary pointer"

typedef struct __hip_texture* hipTextureObject_t;
typedef struct __hip_surface* hipSurfaceObject_t;
typedef struct hipMipmappedArray* hipMipmappedArray_t;

typedef enum hipResourceType {
  hipResourceTypeArray = 0,
  hipResourceTypeMipmappedArray = 1,
  hipResourceTypeLinear = 2,
  hipResourceTypePitch2D = 3,
} hipResourceType;

typedef enum hipTextureAddressMode {
  hipAddressModeWrap = 0,
  hipAddressModeClamp = 1,
  hipAddressModeMirror = 2,
  hipAddressModeBorder = 3,
} hipTextureAddressMode;

typedef enum hipTextureFilterMode {
  hipFilterModePoint = 0,
  hipFilterModeLinear = 1,
} hipTextureFilterMode;

typedef enum hipTextureReadMode {
  hipReadModeElementType = 0,
  hipReadModeNormalizedFloat = 1,
} hipTextureReadMode;

#define hipTextureType1D 1
#define hipTextureType2D 2
#define hipTextureType3D 3

typedef struct hipResourceDesc {
  hipResourceType resType;
  union {
    struct {
      hipArray_t array;
    } array;
    struct {
      void* devPtr;
      hipChannelFormatDesc desc;
      size_t sizeInBytes;
    } linear;
    struct {
      void* devPtr;
      hipChannelFormatDesc desc;
      size_t width, height, pitchInBytes;
    } pitch2D;
  } res;
} hipResourceDesc;

typedef struct hipTextureDesc {
  hipTextureAddressMode addressMode[3];
  hipTextureFilterMode filterMode;
  hipTextureReadMode readMode;
  int sRGB;
  float borderColor[4];
  int normalizedCoords;
  unsigned maxAnisotropy;
  hipTextureFilterMode mipmapFilterMode;
  float mipmapLevelBias, minMipmapLevelClamp, maxMipmapLevelClamp;
} hipTextureDesc;

struct hipResourceViewDesc;

#define __AQLGRAPH_REFUSED __AQLGRAPH_REFUSE_CALLS(__AQLGRAPH_NO_TEXTURES)

__AQLGRAPH_BEGIN_C

__AQLGRAPH_REFUSED hipError_t hipCreateTextureObject(hipTextureObject_t*, const hipResourceDesc*,
                                                     const hipTextureDesc*,
                                                     const struct hipResourceViewDesc*);
__AQLGRAPH_REFUSED hipError_t hipDestroyTextureObject(hipTextureObject_t);
__AQLGRAPH_REFUSED hipError_t hipCreateSurfaceObject(hipSurfaceObject_t*, const hipResourceDesc*);
__AQLGRAPH_REFUSED hipError_t hipDestroySurfaceObject(hipSurfaceObject_t);
__AQLGRAPH_REFUSED hipError_t hipMallocMipmappedArray(hipMipmappedArray_t*,
                                                      const hipChannelFormatDesc*, hipExtent,
                                                      unsigned levels,
                                                      unsigned flags __AQLGRAPH_DEFAULT(0));
__AQLGRAPH_REFUSED hipError_t hipGetMipmappedArrayLevel(hipArray_t*,
                                                        const struct hipMipmappedArray*,
                                                        unsigned level);
__AQLGRAPH_REFUSED hipError_t hipFreeMipmappedArray(hipMipmappedArray_t);

__AQLGRAPH_END_C

#undef __AQLGRAPH_REFUSED

#ifdef __HIP__
template <class T, int dimensions = hipTextureType1D, hipTextureReadMode = hipReadModeElementType>
struct texture {
  static_assert(sizeof(T) == 0, __AQLGRAPH_NO_TEXTURES);
};

/* clang-format off */
#define __AQLGRAPH_REFUSE(name)                \
  template <class T = float, class... Any>     \
  __attribute__((unavailable(__AQLGRAPH_NO_TEXTURES))) __host__ __device__ T name(Any&&...);
#define __AQLGRAPH_REFUSE_SHAPE(shape)   \
  __AQLGRAPH_REFUSE(tex##shape)          \
  __AQLGRAPH_REFUSE(tex##shape##Lod)     \
  __AQLGRAPH_REFUSE(tex##shape##Grad)    \
  __AQLGRAPH_REFUSE(surf##shape##read)   \
  __AQLGRAPH_REFUSE(surf##shape##write)

__AQLGRAPH_REFUSE_SHAPE(1D)
__AQLGRAPH_REFUSE_SHAPE(2D)
__AQLGRAPH_REFUSE_SHAPE(3D)
__AQLGRAPH_REFUSE_SHAPE(Cubemap)
__AQLGRAPH_REFUSE_SHAPE(1DLayered)
__AQLGRAPH_REFUSE_SHAPE(2DLayered)
__AQLGRAPH_REFUSE_SHAPE(CubemapLayered)
__AQLGRAPH_REFUSE(tex1Dfetch)
__AQLGRAPH_REFUSE(tex2Dgather)
__AQLGRAPH_REFUSE(hipBindTexture)
__AQLGRAPH_REFUSE(hipBindTexture2D)
__AQLGRAPH_REFUSE(hipBindTextureToArray)
__AQLGRAPH_REFUSE(hipUnbindTexture)
/* clang-format on */

#undef __AQLGRAPH_REFUSE_SHAPE
#undef __AQLGRAPH_REFUSE
#endif

#undef __AQLGRAPH_NO_TEXTURES
