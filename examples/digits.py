"""Which four pixels best tell a handwritten 3 from an 8?"""

import time

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import juntas

pixels, digit = load_digits(return_X_y=True, as_frame=True)
is_selected = digit.isin([3, 8])
X, X_test, y, y_test = train_test_split(pixels[is_selected] > 7, digit[is_selected], random_state=0)

start = time.perf_counter()
result = juntas.search(X, y, k=4, top=5)
print(result)
print(f"\nThe search took {time.perf_counter() - start:.3f} s on the {juntas.kernel()} kernel.")

model = juntas.JuntaClassifier(k=4).fit(X, y)
print(f"The best four get {model.score(X_test, y_test):.1%} of {len(y_test)} new images right.")
