#!/usr/bin/env bash
# Runs a command with a slow disk, formatted as ext4, mounted on an existing folder:
#
#     bench/slow-disk.sh /mnt/slow bench/compare.sh commit /mnt/slow --loads share
#
# The disk is 4 GiB of memory behind a loop device. Its settings come from the environment, in whole milliseconds:
#
#     FLUSH_MS  how long a cache flush takes (default 8). The kernel sends one at a time, as to a spinning disk.
#     WRITE_MS  how long a write takes (default 0). With FLUSH_MS=0 they overlap, as on a network volume.
#
# Needs root, and Debian's nbdkit, nbdkit-plugin-python, libnbd-bin, fuse3 and e2fsprogs. Only the command sees
# the mount, and the kernel frees it and the loop device when the command ends, however that happens.
set -euo pipefail

if (($# < 2)) || [[ ! -d $1 ]]; then
    echo "usage: $0 FOLDER COMMAND [ARGUMENT...]" >&2
    exit 2
fi
if [[ -z ${SLOW_DISK_SCRATCH:-} ]]; then
    scratch=$(mktemp --directory)
    trap 'rm -r "$scratch"' EXIT
    SLOW_DISK_SCRATCH=$scratch unshare --mount --pid --fork --kill-child --mount-proc "$0" "$@"
    exit
fi

folder=$1 scratch=$SLOW_DISK_SCRATCH flush_ms=${FLUSH_MS:-8} write_ms=${WRITE_MS:-0}
shift
cat >"$scratch/disk.py" <<PYTHON
import mmap, time, nbdkit
API_VERSION = 2
disk = mmap.mmap(-1, 4 << 30)
def thread_model(): return nbdkit.THREAD_MODEL_PARALLEL
def open(readonly): return 1
def can_multi_conn(_): return True
def get_size(_): return len(disk)
def pread(_, buffer, offset, flags): buffer[:] = disk[offset:offset + len(buffer)]
def flush(_, flags): time.sleep($flush_ms / 1000)
def pwrite(_, buffer, offset, flags):
    disk[offset:offset + len(buffer)] = buffer
    time.sleep($write_ms / 1000)
PYTHON

# Returns once it is listening. It ends with this process namespace, as nbdfuse does.
nbdkit --unix "$scratch/socket" python "$scratch/disk.py"
touch "$scratch/disk"
# A connection that is waiting for a reply sends nothing more, so requests overlap only if there are several.
nbdfuse --connections 16 --pidfile "$scratch/ready" "$scratch/disk" "nbd+unix:///?socket=$scratch/socket" &
until [[ -e $scratch/ready ]]; do
    kill -0 $!
    sleep 0.05
done
mkfs.ext4 -q -b 4096 -E nodiscard,lazy_itable_init=0 "$scratch/disk"
# A disk with no cache gets no flushes.
mount -o "loop,barrier=$((flush_ms > 0))" "$scratch/disk" "$folder"
trap 'umount "$folder"' EXIT
# Or the loop device would serve one write at a time.
losetup --direct-io=on "$(findmnt --noheadings --output SOURCE --mountpoint "$folder")"
"$@"
