"""Debian's Python for aarch64, with its wheels, under qemu."""

from tools.systems.installing import debian_program, foreign_wheels, run, write_launcher

_PLATFORMS = [f"manylinux{tag}_aarch64" for tag in ("_2_28", "_2_27", "_2_26", "2014")]


def _unpack(folder, root, *packages):
    """With their dependencies. apt keeps its state in `folder`, so this system's is not touched."""
    for part in ("lists/partial", "archives/partial"):
        (folder / part).mkdir(parents=True)
    (folder / "status").touch()
    settings = [
        *("APT::Architecture=arm64", "APT::Architectures=arm64", "APT::Sandbox::User=root"),
        *(f"Dir::State={folder}", f"Dir::State::status={folder / 'status'}", f"Dir::Cache={folder}"),
    ]
    apt = ["apt-get", "-qq", *(f"-o={each}" for each in settings)]
    run(*apt, "update")
    run(*apt, "install", "--download-only", "--no-install-recommends", *packages)
    for archive in sorted(folder.glob("archives/*.deb")):
        run("dpkg-deb", "--extract", archive, root)


def install(folder):
    qemu, root = debian_program("qemu-aarch64-static", "qemu-user-static"), folder / "root"
    _unpack(folder / "apt", root, "python3", "libstdc++6")
    if not (root / "lib").exists():
        (root / "lib").symlink_to("usr/lib")
    python = (root / "usr" / "bin" / "python3").resolve()
    packages = root / "usr" / "lib" / "python3" / "dist-packages"
    foreign_wheels(packages, python.name.removeprefix("python"), _PLATFORMS)
    # Python takes the launcher for itself, so that its children run under qemu too.
    launcher = python.with_name("python.sh")
    emulator = [qemu, "-cpu", "neoverse-n1", "-L", root, "-0", launcher]
    write_launcher(launcher, {"OPENBLAS_CORETYPE": "ARMV8"}, *emulator, python)
    return launcher
