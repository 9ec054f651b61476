#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# The Debian packages build from the tarball, install, work, and leave nothing when purged. They are
# installed in a private view of the system, whose changes stay in memory.
if [[ $# == 0 ]] && unshare --mount true 2>/dev/null; then
    exec unshare --mount bash "$0" --in-namespace
fi
# shellcheck source=test/install/common.sh
. "$(dirname "$0")/common.sh"

[[ ${1:-} == --in-namespace ]] || skip "only root can make a private view of the system"
command -v dh >/dev/null || skip "debhelper is not installed"

changes=$scratch/changes
mkdir "$changes"
mount -t tmpfs tmpfs "$changes"
trap 'umount --lazy "$changes"; rm -rf "$scratch"' EXIT
for folder in etc usr var; do
    mkdir "$changes/$folder"{,.work}
    mount -t overlay -o "lowerdir=/$folder,upperdir=$changes/$folder,workdir=$changes/$folder.work" \
        overlay "/$folder" || skip "there is no overlay file system"
done

# The packages are for Debian's own MPIs, whichever this build has.
mpis=(openmpi mpich)
for mpi in "${mpis[@]}"; do
    declare "${mpi}_cc=mpicc.$mpi" "${mpi}_exec=mpiexec.$mpi"
done
arguments=()
if ! exhaustive; then
    mpis=(openmpi)
    arguments=(--without-cuda --without-ze --without-rocm)
    export DEB_BUILD_PROFILES=pkg.agate.nompich DEB_BUILD_OPTIONS="nocheck noopt noautodbgsym"
fi

mkdir "$scratch/packages"
succeeds env -C "$scratch/packages" "$top_srcdir/contrib/packaging/build-deb" "$tarball" "${arguments[@]}"
[[ -e $scratch/packages/agate_$version-1.dsc ]] || fail "debian/changelog is not for $version"
if exhaustive; then
    succeeds lintian --allow-root --fail-on error,warning "$scratch"/packages/*.changes
fi

succeeds dpkg -i "$scratch"/packages/*.deb
PATH=/usr/bin:$PATH
check_commands /usr agate-conformance agate-info agate-run agate-tune
for mpi in "${mpis[@]}"; do
    check_pkg_config "$mpi"
done
if exhaustive; then
    check_cmake mpich
    rm /usr/lib/*/agate/agate_accelerator_example.so
fi

mapfile -t packages < <(basename -a "$scratch"/packages/*.deb | cut -d_ -f1)
succeeds dpkg --purge "${packages[@]}"
find "$changes"/{etc,usr} -iname '*agate*' >"$out"
reject . "$out"
