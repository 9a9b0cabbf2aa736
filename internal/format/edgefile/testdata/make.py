"""Writes the NumPy and SciPy fixtures here. Each holds the edges 0->1, 0->3, 2->1 and 2->2."""

import numpy as np
import scipy.sparse as sp

index = np.array([[0, 0, 2, 2], [1, 3, 1, 2]])
np.save("2xE.npy", index)
np.save("2xE_fortran.npy", np.asfortranarray(index.astype(">i2")))
np.save("Ex2.npy", np.ascontiguousarray(index.T.astype("u1")))
np.save("Ex2_fortran.npy", index.astype("f4").T)
np.savez_compressed("edge_index.npz", edge_index=index, y=[1, 0, 1, 1])

matrix = sp.coo_array(([1.0, 0.0, 2.5, 1.0], index), shape=(4, 5))  # with an explicit zero
sp.save_npz("coo.npz", matrix, compressed=False)
sp.save_npz("csr.npz", matrix.tocsr())
sp.save_npz("csc.npz", matrix.tocsc())
sp.save_npz("dia.npz", matrix.todia())
csr = matrix.tocsr()
np.savez("adj.npz", adj_indptr=csr.indptr, adj_indices=csr.indices, adj_shape=csr.shape)
np.savez("coords.npz", coords=index, shape=matrix.shape, format="coo")
