use std::fs;
use std::io::Write;

use flate2::write::GzEncoder;
use zip::write::SimpleFileOptions;

use super::*;

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn tar(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (path, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        archive.append_data(&mut header, path, *content).unwrap();
    }
    archive.into_inner().unwrap()
}

fn zip(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (path, content) in files {
        archive
            .start_file(*path, SimpleFileOptions::default())
            .unwrap();
        archive.write_all(content).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// Each `.log` as `inner path=text`, and then each problem.
fn read_logs(path: &Path, limits: Limits) -> Result<Vec<String>> {
    let mut seen = Vec::new();
    let problems = read_within(
        limits,
        &[path.to_owned()],
        &|path| path.ends_with(".log"),
        &mut |entry| {
            let text = io::read_to_string(entry.text)?;
            seen.push(format!("{}={text}", entry.inner_path.unwrap_or("named")));
            Ok(())
        },
    )?;
    seen.extend(problems.into_iter().map(|problem| problem.message));
    Ok(seen)
}

fn read_bytes(bytes: &[u8], limits: Limits) -> Result<Vec<String>> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    read_logs(file.path(), limits)
}

#[test]
fn every_packing_gives_the_same_files() {
    let rotated = gzip(b"two");
    let files: [(&str, &[u8]); 4] = [
        ("a/one.log", b"\xff\xfeo\0n\0e\0"),
        ("a/._one.log", b"attributes"),
        ("a/picture.png", b"unwanted"),
        ("two.log.gz", &rotated),
    ];
    for archive in [
        tar(&files),
        gzip(&tar(&files)),
        zip(&files),
        gzip(&zip(&files)),
    ] {
        let seen = read_bytes(&archive, Limits::default()).unwrap();
        assert_eq!(seen, ["a/one.log=one", "two.log=two"]);
    }
    let nested = zip(&[("node.tgz", &gzip(&tar(&files[..1])))]);
    assert_eq!(
        read_bytes(&nested, Limits::default()).unwrap(),
        ["node.tgz/a/one.log=one"]
    );
    let joined = [gzip(b"one "), gzip(b"two")].concat();
    assert_eq!(
        read_bytes(&joined, Limits::default()).unwrap(),
        ["named=one two"]
    );
}

#[test]
fn a_damaged_archive_is_reported_after_what_could_be_read() {
    let mut random = fastrand::Rng::with_seed(1);
    let noise: Vec<u8> = (0..200_000).map(|_| random.u8(..)).collect();
    let whole = gzip(&tar(&[("one.log", b"one"), ("noise.bin", &noise)]));
    for length in [whole.len() / 2, whole.len() - 4] {
        let seen = read_bytes(&whole[..length], Limits::default()).unwrap();
        assert_eq!(seen[0], "one.log=one");
        assert!(seen[1].contains("damaged or cut short"), "{seen:?}");
    }
}

#[test]
fn input_past_a_limit_is_refused_whole() {
    let limits = Limits {
        expanded_bytes: 100_000,
        entries: 3,
        depth: 3,
        piped_zip_bytes: 1000,
    };
    let spaces = [b' '; 100_001];
    let big: [(&str, &[u8]); 1] = [("big.log", &spaces)];
    let many = ["a", "b", "c", "d"].map(|name| (name, &b""[..]));
    let long_name = "n".repeat(1000);
    for (bytes, reason) in [
        (gzip(&spaces), "expands past"),
        (gzip(&tar(&big)), "expands past"),
        (zip(&big), "expands past"),
        (tar(&many), "limit of 3 files"),
        (zip(&many), "limit of 3 files"),
        (gzip(&gzip(&gzip(&gzip(b"deep")))), "3 layers"),
        (gzip(&zip(&[(&long_name, b"")])), "a zip archive in a pipe"),
    ] {
        let error = read_bytes(&bytes, limits).unwrap_err();
        assert!(error.message.contains(reason), "{error}");
    }
    assert!(
        read_bytes(&spaces, limits).is_ok(),
        "plain text has no limit"
    );
}

#[cfg(unix)]
#[test]
fn links_are_followed_once_and_a_broken_one_is_reported() {
    use std::os::unix::fs::symlink;

    let (root, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let inside = |name: &str| root.path().join(name);
    fs::write(inside("own.log"), "own").unwrap();
    fs::write(elsewhere.path().join("far.log"), "far").unwrap();
    symlink(elsewhere.path(), inside("linked")).unwrap();
    symlink(inside("own.log"), inside("again.log")).unwrap();
    symlink(root.path(), inside("loop")).unwrap();
    symlink(inside("nowhere"), inside("broken.log")).unwrap();
    symlink(inside("nowhere"), inside("broken.png")).unwrap();
    let seen = read_logs(root.path(), Limits::default()).unwrap();
    assert_eq!(seen[..2], ["linked/far.log=far", "own.log=own"]);
    assert_eq!(seen.len(), 3, "{seen:?}");
    assert!(seen[2].contains("broken.log: No such file"), "{seen:?}");
}

#[test]
fn zeros_after_a_gzip_stream_are_padding() {
    let padded = [gzip(&tar(&[("one.log", b"one")])), vec![0; 9000]].concat();
    assert_eq!(
        read_bytes(&padded, Limits::default()).unwrap(),
        ["one.log=one"]
    );
    let members = [gzip(b"one"), gzip(b"two"), vec![0; 10]].concat();
    assert_eq!(
        read_bytes(&members, Limits::default()).unwrap(),
        ["named=onetwo"]
    );
}

#[test]
fn a_hard_link_to_a_file_that_was_not_read_is_named() {
    let mut archive = tar::Builder::new(Vec::new());
    for (path, target) in [("copy.log", "read.log"), ("only.log", "unwanted.bin")] {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(tar::EntryType::Link);
        header.set_size(0);
        archive.append_link(&mut header, path, target).unwrap();
    }
    let seen = read_bytes(&archive.into_inner().unwrap(), Limits::default()).unwrap();
    assert!(
        matches!(&seen[..], [only] if only.contains("only.log: it is a hard link")),
        "{seen:?}"
    );
}
