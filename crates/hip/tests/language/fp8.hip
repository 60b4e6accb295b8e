// 8-bit floats.
#include <hip/hip_fp8.h>

#include "language.h"

CASE(every_fp8_number_is_the_nearest_to_its_neighbourhood) {
    const struct {
        __hip_fp8_interpretation_t name;
        double least, largest;
        int last, overflow;
    } formats[] = {{__HIP_E4M3, 0x1p-9, 448, 0x7e, 0x7f},
                   {__HIP_E5M2, 0x1p-16, 57344, 0x7b, 0x7c},
                   {__HIP_E4M3_FNUZ, 0x1p-10, 240, 0x7f, 0x80},
                   {__HIP_E5M2_FNUZ, 0x1p-17, 57344, 0x7f, 0x80}};
    for (const auto& format : formats) {
        const auto name = format.name;
        const auto value = [=](int bits) -> double {
            return half(__hip_cvt_fp8_to_halfraw(bits, name));
        };
        CHECK(value(1) == format.least && value(format.last) == format.largest);
        std::vector<double> inputs = {2 * format.largest, INFINITY, -0.0};
        std::vector<int> expected = {format.overflow, format.overflow, name < 2 ? 0x80 : 0};
        for (int bits = 0; bits < format.last; ++bits) {
            const double tie = (value(bits) + value(bits + 1)) / 2;
            inputs.insert(inputs.end(), {value(bits), tie, tie * (1 - 1e-15), -tie * (1 + 1e-15)});
            expected.insert(expected.end(), {bits, bits + bits % 2, bits, 0x81 + bits});
        }
        const int* got = mapped<int>(inputs, [=] __device__(double x) {
            return __hip_cvt_double_to_fp8(x, __HIP_NOSAT, name);
        });
        for (size_t at = 0; at < inputs.size(); ++at) {
            CHECK_EQ(got[at], expected[at]);
            CHECK_EQ(__hip_cvt_double_to_fp8(inputs[at], __HIP_NOSAT, name), expected[at]);
        }
        CHECK(std::isnan(value(__hip_cvt_float_to_fp8(NAN, __HIP_SATFINITE, name))));
    }
}

CASE(fp8_types_saturate_and_pack) {
    CHECK_THREADS(2, float, float(__hip_fp8_e4m3(i ? -INFINITY : 1.5f)), i ? -448 : 1.5);
    CHECK_THREADS(2, int, (unsigned char)__hip_fp8_e5m2(3000 * i), 255 * i);
    CHECK_THREADS(1, unsigned, __hip_fp8x4_e4m3_fnuz(make_float4(1, -2, 0, 1e9)).__x, 0x7f00c840);
    CHECK(float2(__hip_fp8x2_e5m2_fnuz(half2(0.5f, 3.0f))) == make_float2(0.5, 3));
}
