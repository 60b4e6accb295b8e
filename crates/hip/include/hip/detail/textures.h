/* Textures and surfaces need sampling hardware. As on an MI300, a program may declare and bind them,
 * which fails when it runs, and a kernel that uses one does not compile. */
#pragma once

#include "api_textures.h"

/* Programs test this to leave their sampling out. */
#ifndef __HIP_NO_IMAGE_SUPPORT
#define __HIP_NO_IMAGE_SUPPORT 1
#endif

#define __AQLGRAPH_NO_TEXTURES \
  "aqlgraph does not support textures or surfaces: read and write through an ordinary pointer"

#ifdef __HIP__
template <class T, int dimensions = hipTextureType1D, hipTextureReadMode = hipReadModeElementType>
struct texture : textureReference {
  texture(int isNormalized = 0, hipTextureFilterMode filter = hipFilterModePoint,
          hipTextureAddressMode address = hipAddressModeClamp, hipChannelFormatDesc channels = {})
      : textureReference() {
    normalized = isNormalized;
    filterMode = filter;
    addressMode[0] = addressMode[1] = addressMode[2] = address;
    channelDesc = channels;
  }
};

inline hipError_t hipBindTexture(size_t* offset, const textureReference& texture, const void* address,
                                 const hipChannelFormatDesc& format, size_t bytes = UINT32_MAX) {
  return hipBindTexture(offset, &texture, address, &format, bytes);
}

inline hipError_t hipBindTexture(size_t* offset, const textureReference& texture, const void* address,
                                 size_t bytes = UINT32_MAX) {
  return hipBindTexture(offset, texture, address, texture.channelDesc, bytes);
}

inline hipError_t hipBindTexture2D(size_t* offset, const textureReference& texture,
                                   const void* address, const hipChannelFormatDesc& format,
                                   size_t width, size_t height, size_t pitch) {
  return hipBindTexture2D(offset, &texture, address, &format, width, height, pitch);
}

inline hipError_t hipBindTexture2D(size_t* offset, const textureReference& texture,
                                   const void* address, size_t width, size_t height, size_t pitch) {
  return hipBindTexture2D(offset, texture, address, texture.channelDesc, width, height, pitch);
}

inline hipError_t hipBindTextureToArray(const textureReference& texture, hipArray_const_t array,
                                        const hipChannelFormatDesc& format = {}) {
  return hipBindTextureToArray(&texture, array, &format);
}

inline hipError_t hipUnbindTexture(const textureReference& texture) {
  return hipUnbindTexture(&texture);
}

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
/* clang-format on */

#undef __AQLGRAPH_REFUSE_SHAPE
#undef __AQLGRAPH_REFUSE
#endif

#undef __AQLGRAPH_NO_TEXTURES
