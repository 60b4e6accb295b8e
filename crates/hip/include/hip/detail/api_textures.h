/* Textures and surfaces. As on an MI300, hipDeviceAttributeImageSupport is 0, and these calls
 * return hipErrorNotSupported. */
#pragma once

#include "api_errors.h"
#include "api_texture_types.h"

__AQLGRAPH_BEGIN_C

hipError_t hipCreateTextureObject(hipTextureObject_t*, const hipResourceDesc*,
                                  const hipTextureDesc*, const hipResourceViewDesc*);
hipError_t hipDestroyTextureObject(hipTextureObject_t);
hipError_t hipGetTextureObjectResourceDesc(hipResourceDesc*, hipTextureObject_t);
hipError_t hipGetTextureObjectResourceViewDesc(hipResourceViewDesc*, hipTextureObject_t);
hipError_t hipGetTextureObjectTextureDesc(hipTextureDesc*, hipTextureObject_t);
hipError_t hipCreateSurfaceObject(hipSurfaceObject_t*, const hipResourceDesc*);
hipError_t hipDestroySurfaceObject(hipSurfaceObject_t);
hipError_t hipDeviceGetTexture1DLinearMaxWidth(size_t*, const hipChannelFormatDesc*, int device);

hipError_t hipTexObjectCreate(hipTextureObject_t*, const HIP_RESOURCE_DESC*,
                              const HIP_TEXTURE_DESC*, const HIP_RESOURCE_VIEW_DESC*);
hipError_t hipTexObjectDestroy(hipTextureObject_t);
hipError_t hipTexObjectGetResourceDesc(HIP_RESOURCE_DESC*, hipTextureObject_t);
hipError_t hipTexObjectGetResourceViewDesc(HIP_RESOURCE_VIEW_DESC*, hipTextureObject_t);
hipError_t hipTexObjectGetTextureDesc(HIP_TEXTURE_DESC*, hipTextureObject_t);

hipError_t hipMallocMipmappedArray(hipMipmappedArray_t*, const hipChannelFormatDesc*, hipExtent,
                                   unsigned levels, unsigned flags __AQLGRAPH_DEFAULT(0));
hipError_t hipGetMipmappedArrayLevel(hipArray_t*, hipMipmappedArray_const_t, unsigned level);
hipError_t hipFreeMipmappedArray(hipMipmappedArray_t);
hipError_t hipMipmappedArrayCreate(hipMipmappedArray_t*, HIP_ARRAY3D_DESCRIPTOR*, unsigned levels);
hipError_t hipMipmappedArrayGetLevel(hipArray_t*, hipMipmappedArray_t, unsigned level);
hipError_t hipMipmappedArrayDestroy(hipMipmappedArray_t);
hipError_t hipMemMapArrayAsync(hipArrayMapInfo*, unsigned count, hipStream_t);

hipError_t hipGetTextureReference(const textureReference**, const void* symbol);
hipError_t hipModuleGetTexRef(textureReference**, hipModule_t, const char* name);
hipError_t hipGetTextureAlignmentOffset(size_t*, const textureReference*);
hipError_t hipBindTexture(size_t* offset, const textureReference*, const void*,
                          const hipChannelFormatDesc*, size_t bytes __AQLGRAPH_DEFAULT(UINT32_MAX));
hipError_t hipBindTexture2D(size_t* offset, const textureReference*, const void*,
                            const hipChannelFormatDesc*, size_t width, size_t height, size_t pitch);
hipError_t hipBindTextureToArray(const textureReference*, hipArray_const_t,
                                 const hipChannelFormatDesc*);
hipError_t hipBindTextureToMipmappedArray(const textureReference*, hipMipmappedArray_const_t,
                                          const hipChannelFormatDesc*);
hipError_t hipUnbindTexture(const textureReference*);

hipError_t hipTexRefGetAddress(hipDeviceptr_t*, const textureReference*);
hipError_t hipTexRefGetAddressMode(hipTextureAddressMode*, const textureReference*, int dimension);
hipError_t hipTexRefGetArray(hipArray_t*, const textureReference*);
hipError_t hipTexRefGetBorderColor(float*, const textureReference*);
hipError_t hipTexRefGetFilterMode(hipTextureFilterMode*, const textureReference*);
hipError_t hipTexRefGetFlags(unsigned*, const textureReference*);
hipError_t hipTexRefGetFormat(hipArray_Format*, int* channels, const textureReference*);
hipError_t hipTexRefGetMaxAnisotropy(int*, const textureReference*);
hipError_t hipTexRefGetMipMappedArray(hipMipmappedArray_t*, const textureReference*);
hipError_t hipTexRefGetMipmapFilterMode(hipTextureFilterMode*, const textureReference*);
hipError_t hipTexRefGetMipmapLevelBias(float*, const textureReference*);
hipError_t hipTexRefGetMipmapLevelClamp(float* least, float* most, const textureReference*);
hipError_t hipTexRefSetAddress(size_t* offset, textureReference*, hipDeviceptr_t, size_t bytes);
hipError_t hipTexRefSetAddress2D(textureReference*, const HIP_ARRAY_DESCRIPTOR*, hipDeviceptr_t,
                                 size_t pitch);
hipError_t hipTexRefSetAddressMode(textureReference*, int dimension, hipTextureAddressMode);
hipError_t hipTexRefSetArray(textureReference*, hipArray_const_t, unsigned flags);
hipError_t hipTexRefSetBorderColor(textureReference*, float*);
hipError_t hipTexRefSetFilterMode(textureReference*, hipTextureFilterMode);
hipError_t hipTexRefSetFlags(textureReference*, unsigned);
hipError_t hipTexRefSetFormat(textureReference*, hipArray_Format, int channels);
hipError_t hipTexRefSetMaxAnisotropy(textureReference*, unsigned);
hipError_t hipTexRefSetMipmapFilterMode(textureReference*, hipTextureFilterMode);
hipError_t hipTexRefSetMipmapLevelBias(textureReference*, float);
hipError_t hipTexRefSetMipmapLevelClamp(textureReference*, float least, float most);
hipError_t hipTexRefSetMipmappedArray(textureReference*, hipMipmappedArray_t, unsigned flags);

__AQLGRAPH_END_C
