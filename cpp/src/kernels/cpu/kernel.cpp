// Compiled once per instruction set. Everything except the Kernel table has internal linkage, and
// standard containers and algorithms must not be used: see kernels/kernel.hpp.
#include "kernels/cpu/algebra.hpp"
#include "kernels/cpu/bands.hpp"
#include "kernels/cpu/collide.hpp"
#include "kernels/cpu/count.hpp"
#include "kernels/cpu/group.hpp"
#include "kernels/cpu/interactions.hpp"
#include "kernels/cpu/screen.hpp"
#include "kernels/cpu/sparse.hpp"

namespace juntas::detail {

extern const Kernel JUNTAS_KERNEL;
const Kernel JUNTAS_KERNEL = {
    JUNTAS_KERNEL_NAME,
    {kWordRows, kRowCycles, kCountCycles, kLineAddCycles, kScanRowCycles},
    count_bits,
    build_group,
    gather,
    select_rows,
    make_strips,
    {count_singles<std::uint16_t>, count_pairs<std::uint16_t>, split_counts<std::uint16_t>,
     screen<Narrow>, screen_targets<Narrow>, screen_interactions<Narrow>,
     count_sparse<std::uint16_t>},
    {count_singles<std::uint32_t>, count_pairs<std::uint32_t>, split_counts<std::uint32_t>,
     screen<Wide>, screen_targets<Wide>, screen_interactions<Wide>, count_sparse<std::uint32_t>},
    {kStripRows, multiply_bits, multiply_panels, solve_strip},
    {sum_rows<Floats>, sum_rows<Doubles>, add_loadings, subtract_loadings},
    {kComparisonCycles, match_words, count_parity},
};

}  // namespace juntas::detail
