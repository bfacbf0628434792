"""Packages that need no registry."""

import io
import json
import tarfile
import zipfile


def wheel(folder, name, version="1", requires=(), files=()):
    """Its module holds its version."""
    folder.mkdir(parents=True, exist_ok=True)
    info = f"{name}-{version}.dist-info"
    needs = "".join(f"Requires-Dist: {each}\n" for each in requires)
    files = {
        f"{name}.py": f"VERSION = {version!r}\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        **dict(files),
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in (*files, f"{info}/RECORD"))
    with zipfile.ZipFile(path := folder / f"{name}-{version}-py3-none-any.whl", "w") as archive:
        for inner, text in files.items():
            archive.writestr(inner, text)
    return path


def tarball(folder, name, version="1.0.0"):
    """For npm. Its module exports its version."""
    folder.mkdir(parents=True, exist_ok=True)
    files = {
        "package.json": json.dumps({"name": name, "version": version}),
        "index.js": f"module.exports = '{version}'",
    }
    with tarfile.open(path := folder / f"{name}-{version}.tgz", "w:gz") as archive:
        for inner, text in files.items():
            entry = tarfile.TarInfo(f"package/{inner}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return path
