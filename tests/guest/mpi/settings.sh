# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The settings with which MPI and libfabric use these cards. Documentation/cluster.rst explains.

export UCX_TLS=rc,self UCX_NET_DEVICES=mthca0:1 UCX_FENCE_MODE=weak
export OMPI_MCA_pml=ucx OMPI_MCA_osc=ucx OMPI_MCA_pml_ucx_tls=any OMPI_MCA_pml_ucx_devices=any
export OMPI_MCA_mca_base_env_list="UCX_TLS;UCX_NET_DEVICES;UCX_FENCE_MODE"
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export FI_UNIVERSE_SIZE=64
