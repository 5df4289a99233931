#include "interactions/populations.hpp"

#include <random>

#include "interactions/column_terms.hpp"
#include "polynomial/eigen.hpp"
// This must follow polynomial/eigen.hpp, which renames the Eigen namespace.
#include <Eigen/Eigenvalues>

namespace juntas::detail {
namespace {

using Eigen::MatrixXd, Eigen::VectorXd;

constexpr int kMaxComponents = 8, kRowsPerComponent = 100;
// Lanczos stops after kProbeSteps if no eigenvalue is significant yet.
constexpr int kProbeSteps = 10, kMaxLanczosSteps = 30;
// A significant eigenvalue exceeds the Marchenko-Pastur edge of unrelated rows by this factor.
constexpr double kEigenvalueMargin = 1.25;
// Ancestry has a small r^2 with many columns. A component with a higher mean r^2 than this is a
// block of linked columns, and clustering along two such components would remove a real
// interaction.
constexpr double kMaxAncestryRSquared = 0.35;
constexpr int kKMeansIterations = 20;

// Returns the significant eigenvectors of the kinship, each scaled by sqrt(eigenvalue).
std::vector<Values> compute_principal_components(const Kinship& kinship, Eigen::Index row_count,
                                                 const Execution& execution) {
  const double min_eigenvalue =
      kEigenvalueMargin * std::pow(1 + std::sqrt(row_count / kinship.term_count), 2);
  MatrixXd basis(row_count, kMaxLanczosSteps);
  VectorXd diagonal(kMaxLanczosSteps), subdiagonal(kMaxLanczosSteps);
  Eigen::SelfAdjointEigenSolver<MatrixXd> solver;
  std::mt19937 random(0);
  Values vector(row_count);
  for (double& entry : vector) entry = random() / 4294967296.0 - 0.5;
  BandedMatrix<double> product(row_count, 1);
  int step_count = 0;
  for (double norm = map_to_eigen(vector).norm(); step_count < kMaxLanczosSteps && norm > 1e-6;) {
    for (double& entry : vector) entry /= norm;
    basis.col(step_count) = map_to_eigen(vector);
    product.write_column(0, 0, row_count, vector.data());
    const BandedMatrix<double> loadings = kinship.factor.compute_loadings(product, 1, execution);
    for (Eigen::Index row = 0; row < row_count; ++row) product(row, 0) = 0;
    kinship.factor.subtract_product(loadings, product, execution);
    VectorXd next = -map_to_eigen(product.copy_column(0));
    diagonal[step_count] = next.dot(basis.col(step_count));
    ++step_count;
    for (int pass = 0; pass < 2; ++pass)  // full reorthogonalization
      for (int earlier = 0; earlier < step_count; ++earlier)
        next -= next.dot(basis.col(earlier)) * basis.col(earlier);
    norm = subdiagonal[step_count - 1] = next.norm();
    vector.assign(next.begin(), next.end());
    solver.computeFromTridiagonal(diagonal.head(step_count), subdiagonal.head(step_count - 1));
    if (step_count == kProbeSteps && solver.eigenvalues().maxCoeff() < min_eigenvalue) return {};
  }
  const auto max_count = std::min<std::size_t>(kMaxComponents, row_count / kRowsPerComponent);
  std::vector<Values> components;
  for (int i = step_count - 1; i >= 0 && solver.eigenvalues()[i] >= min_eigenvalue; --i) {
    if (components.size() == max_count) break;
    VectorXd component = VectorXd::Zero(row_count);
    for (int step = 0; step < step_count; ++step)
      component += solver.eigenvectors()(step, i) * basis.col(step);
    component *= std::sqrt(solver.eigenvalues()[i]);
    components.emplace_back(component.begin(), component.end());
  }
  return components;
}

// Compares the mean r^2 of the columns with kMaxAncestryRSquared. Each column is weighted by the
// excess of its r^2 over the null expectation.
bool is_ancestry(const Values& component, const Predictors& predictors,
                 const Execution& execution) {
  const double squares = map_to_eigen(component).squaredNorm(),
               null_r_squared = 2.0 / component.size();
  double total_weight = 0, weighted_sum = 0;
  for (const double gain :
       compute_marginal_gains(predictors, Values(component.size(), 1), component, execution)) {
    total_weight += gain / squares - null_r_squared;
    weighted_sum += (gain / squares - null_r_squared) * gain / squares;
  }
  return weighted_sum < kMaxAncestryRSquared * total_weight;
}

// Runs k-means with k-means++ seeding on the columns of `points`. Returns the squared distances,
// indexed [cluster, point].
MatrixXd run_k_means(const MatrixXd& points, Eigen::Index cluster_count) {
  MatrixXd distances = MatrixXd::Constant(cluster_count, points.cols(), 1e300);
  const auto set_centroid = [&](Eigen::Index cluster, const VectorXd& centroid) {
    distances.row(cluster) = (points.colwise() - centroid).colwise().squaredNorm();
  };
  std::mt19937 random(0);
  set_centroid(0, points.col(0));
  for (Eigen::Index cluster = 1; cluster < cluster_count; ++cluster) {
    const VectorXd min_distances = distances.colwise().minCoeff();
    double remainder = min_distances.sum() * (random() / 4294967296.0);
    Eigen::Index point = 0;
    while (point + 1 < points.cols() && (remainder -= min_distances[point]) > 0) ++point;
    set_centroid(cluster, points.col(point));
  }
  for (int iteration = 0; iteration < kKMeansIterations; ++iteration) {
    MatrixXd sums = MatrixXd::Zero(points.rows(), cluster_count);
    VectorXd counts = VectorXd::Zero(cluster_count);
    for (Eigen::Index point = 0, cluster; point < points.cols(); ++point) {
      distances.col(point).minCoeff(&cluster);
      sums.col(cluster) += points.col(point);
      ++counts[cluster];
    }
    for (Eigen::Index cluster = 0; cluster < cluster_count; ++cluster)
      if (counts[cluster] > 0) set_centroid(cluster, sums.col(cluster) / counts[cluster]);
  }
  return distances;
}

}  // namespace

std::vector<Values> estimate_population_memberships(const Kinship& kinship,
                                                    const Predictors& predictors,
                                                    const Execution& execution) {
  const auto row_count = static_cast<Eigen::Index>(predictors.samples.rows());
  if (kinship.term_count == 0 || row_count < kRowsPerComponent) return {};
  MatrixXd points(0, row_count);
  for (const Values& component : compute_principal_components(kinship, row_count, execution)) {
    if (!is_ancestry(component, predictors, execution)) continue;
    points.conservativeResize(points.rows() + 1, row_count);
    points.bottomRows<1>() = map_to_eigen(component).transpose();
  }
  if (points.rows() == 0) return {};
  // m components separate m + 1 populations. Doubling that covers admixture and poor seeding.
  const MatrixXd distances = run_k_means(points, 2 * (points.rows() + 1));
  const VectorXd min_distances = distances.colwise().minCoeff();
  const double variance = std::max(min_distances.mean() / points.rows(), 1e-300);
  std::vector<Values> memberships(distances.rows(), Values(row_count));
  for (Eigen::Index row = 0; row < row_count; ++row) {
    const VectorXd likelihoods =
        ((min_distances[row] - distances.col(row).array()) / (2 * variance)).exp();
    for (Eigen::Index cluster = 0; cluster < distances.rows(); ++cluster)
      memberships[cluster][row] = likelihoods[cluster] / likelihoods.sum();
  }
  return memberships;
}

}  // namespace juntas::detail
