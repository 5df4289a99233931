// Converts the genotype fields of VCF, .ped and .raw records to allele counts.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace juntas {

/// A missing call, among allele counts of one byte and of two bits.
inline constexpr std::uint8_t kMissingCall = 255, kPackedMissingCall = 3;
inline constexpr int kMaxPloidy = 64;
/// A dosage code is 1 plus the number of these steps from 0 to the ploidy, or 0 for no dosage.
inline constexpr int kDosageStepCount = 1 << 15;

/// Writes the call nearest to each dosage, which is even at a tie, or kMissingCall for NaN.
void round_dosages(const float* dosages, std::size_t count, std::uint8_t* calls);
/// Returns the call within 0.1 of `dosage`, as PLINK 2 does, or else kMissingCall.
std::uint8_t threshold_dosage(double dosage);
/// Returns the code of a dosage from 0 to `ploidy`, or 0 for NaN.
std::uint16_t encode_dosage(double dosage, int ploidy);

/// One record, with its FORMAT fields as htslib returns them: `width` values for each sample.
struct VcfRecord {
  template <class T>
  struct Field {
    const T* values = nullptr;
    std::size_t width = 0;  ///< 0 if the record does not have the field
  };
  Field<std::int32_t> gt;
  Field<float> ds, gp;
  int alt_count = 1;
  bool may_be_haploid = false;  ///< whether a missing GT of one allele denotes a haploid sample
};

/// Decodes the records of one file, whose calls must be haploid or have a single other ploidy. A
/// haploid sample counts as a homozygote.
class VcfDecoder {
 public:
  explicit VcfDecoder(std::size_t sample_count) : calls_(sample_count) {}

  /// Appends the record's hard calls to `packed_calls`, and sets `alt_counts` and `dosage_codes`.
  /// Throws std::invalid_argument with a message that continues "the record ...".
  void decode(const VcfRecord& record);

  /// A row of whole bytes for each record, at two bits per call from the lowest.
  std::vector<std::uint8_t> packed_calls;
  /// At a multiallelic or polyploid site, a row of counts for each ALT allele. Otherwise empty.
  std::vector<std::uint8_t> alt_counts;
  /// From DS, or else GP. Empty without those, and at a multiallelic site that has GT.
  std::vector<std::uint16_t> dosage_codes;
  int ploidy = 2;
  std::size_t empty_count = 0;  ///< the records with neither calls nor dosages

 private:
  bool decode_diploid_calls(const VcfRecord& record);
  void decode_calls(const VcfRecord& record);
  void sum_dosages(const VcfRecord& record);
  void convert_probabilities(const VcfRecord::Field<float>& gp);
  void scale_haploid_dosages(const VcfRecord& record);
  void derive_calls(const VcfRecord& record);

  std::vector<std::uint8_t> calls_;
  std::vector<double> dosages_;
  bool is_ploidy_set_ = false;
};

/// Stores calls that arrive by sample, at two bits each, and returns them by SNP.
class SampleMajorCalls {
 public:
  /// Returns rows as in VcfDecoder::packed_calls, for the SNPs from `first` up to `end` or the
  /// last.
  std::vector<std::uint8_t> transpose(std::size_t first, std::size_t end) const;

 protected:
  explicit SampleMajorCalls(std::size_t snp_count) : calls_(snp_count), flip_scores_(snp_count) {}
  void append_calls();

  std::vector<std::uint8_t> calls_;        // of the next sample, from 0 to kPackedMissingCall
  std::vector<std::int32_t> flip_scores_;  // transpose() counts the other allele where this is > 0

 private:
  std::vector<std::vector<std::uint8_t>> rows_;  // one for every four samples
  std::size_t sample_count_ = 0;
};

/// Decodes the lines of a .raw file, which have allele counts or dosages.
class RawDecoder : public SampleMajorCalls {
 public:
  /// `names` are those of the columns after the six sample columns. An empty name skips its column.
  explicit RawDecoder(std::vector<std::string> names);

  /// Appends a sample if `text` has a plain decimal number or NA in every column, and returns
  /// whether it did. Both functions throw std::invalid_argument for a number outside 0 to 2.
  bool append_text(std::string_view text);
  void append_values(const std::vector<double>& values);

  /// Those of the last sample, or empty if all its values are integers.
  std::vector<std::uint16_t> dosage_codes;

 private:
  std::vector<std::string> names_;
  std::vector<std::size_t> snp_columns_;
  std::vector<double> values_;
};

/// Decodes the lines of a .ped file. As in PLINK, the founders' minor allele is counted.
class PedDecoder : public SampleMajorCalls {
 public:
  /// `ids` name the SNPs in error messages.
  explicit PedDecoder(std::vector<std::string> ids);

  /// `text` follows the six sample columns, and has separated alleles of any length, or pairs of
  /// letters such as AG. Throws std::invalid_argument with a message that continues "the line ...".
  void append_text(std::string_view text, bool is_founder);
  /// Returns the counted or the other allele of each SNP, or "0" where it has not appeared.
  std::vector<std::string> list_alleles(bool is_counted) const;

 private:
  void encode_alleles(std::string_view text);

  std::vector<std::string> ids_;
  // Each SNP's alleles in order of appearance. `calls_` counts the second.
  // A one-byte allele is its own code, 0 is missing, and longer alleles count from 256.
  std::vector<std::array<std::uint32_t, 2>> alleles_;
  std::vector<std::uint32_t> line_codes_;
  std::vector<std::string> long_alleles_;
  std::unordered_map<std::string, std::uint32_t> long_codes_;
};

}  // namespace juntas
