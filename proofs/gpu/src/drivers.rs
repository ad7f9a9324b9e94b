//! Says why Linux shows no GPU. Vulkan gives no reason, so this looks for each part that a card needs: its device
//! file, the loader, the driver's library, and the *manifest* that tells the loader of that library.

use std::path::{Path, PathBuf};

const LIBRARY_FOLDERS: [&str; 4] =
    ["usr/lib/x86_64-linux-gnu", "usr/lib/aarch64-linux-gnu", "usr/lib64", "usr/lib"];
const MANIFEST_FOLDERS: [&str; 3] =
    ["etc/vulkan/icd.d", "usr/share/vulkan/icd.d", "usr/local/share/vulkan/icd.d"];
/// GKE mounts NVIDIA's driver here.
const GKE_FOLDER: &str = "usr/local/nvidia/lib64";
const NVIDIA_VENDOR: u32 = 0x10de;
const NVIDIA_LIBRARY: &str = "libGLX_nvidia.so.0";
/// The libraries that NVIDIA's driver needs and does not bring, with their Debian packages.
const NVIDIA_LINKS_TO: [(&str, &str); 2] =
    [("libEGL.so.1", "libegl1"), ("libXext.so.6", "libxext6")];
const INSTALL_THE_LOADER: &str = "the Vulkan loader is missing; install libvulkan1";

struct Machine<'a> {
    root: &'a Path,
    variable: &'a dyn Fn(&str) -> Option<String>,
}

fn this_machine() -> Machine<'static> {
    Machine { root: Path::new("/"), variable: &|name| std::env::var(name).ok() }
}

/// What to do when there is no adapter at all.
pub(crate) fn advice() -> String {
    match std::env::var("WGPU_BACKEND") {
        Ok(_) => "WGPU_BACKEND restricts the search".into(),
        Err(_) if cfg!(target_os = "linux") => this_machine().advice(),
        Err(_) => "install the card's driver".into(),
    }
}

/// What to do if the machine has an NVIDIA card that is not among its adapters. Another adapter must not hide that.
pub fn missed_card() -> Option<String> {
    let is_nvidias = |adapter: &wgpu::Adapter| adapter.get_info().vendor == NVIDIA_VENDOR;
    this_machine()
        .nvidia_advice()
        .filter(|_| !crate::adapter::all_adapters().iter().any(is_nvidias))
}

impl Machine<'_> {
    fn advice(&self) -> String {
        let has_a_card = self.files_named("dev/dri", "renderD").next().is_some();
        self.nvidia_advice().unwrap_or_else(|| match has_a_card {
            false => "no card's device file is in /dev; a container needs `docker run --gpus 1`, \
                      `--device /dev/dri`, or a limit for nvidia.com/gpu in Kubernetes"
                .into(),
            true if !self.has_library("libvulkan.so.1") => INSTALL_THE_LOADER.into(),
            true => {
                "no Vulkan driver took the card in /dev/dri; install mesa-vulkan-drivers, and let \
                     this user read and write the card's renderD file"
                    .into()
            }
        })
    }

    fn nvidia_advice(&self) -> Option<String> {
        if !self.root.join("dev/nvidiactl").exists() {
            return None;
        }
        let names_manifests =
            ["VK_DRIVER_FILES", "VK_ICD_FILENAMES"].map(self.variable).iter().any(Option::is_some);
        let has_manifest =
            MANIFEST_FOLDERS.iter().any(|folder| self.files_named(folder, "nvidia").count() > 0);
        let cause = if self.is_split_by_mig() {
            "MIG is on, and a MIG instance has no Vulkan; use a whole card".into()
        } else if !self.has_library("libvulkan.so.1") {
            INSTALL_THE_LOADER.into()
        } else if self.has_library(NVIDIA_LIBRARY) {
            match has_manifest || names_manifests {
                true => self.advice_for_a_driver_that_did_not_start(),
                false => format!(
                    "no manifest in /etc/vulkan/icd.d names its driver, {NVIDIA_LIBRARY}; use \
                     proofmill's GPU image, or `docker run --runtime=nvidia`"
                ),
            }
        } else if self.root.join(GKE_FOLDER).join(NVIDIA_LIBRARY).exists() {
            format!("its driver is in /{GKE_FOLDER}; add that folder to LD_LIBRARY_PATH")
        } else {
            format!(
                "its driver lacks {NVIDIA_LIBRARY}; install the driver's graphics libraries on the \
                 host, and give a container NVIDIA_DRIVER_CAPABILITIES=compute,graphics,utility"
            )
        };
        Some(format!("there is an NVIDIA card, but {cause}"))
    }

    fn advice_for_a_driver_that_did_not_start(&self) -> String {
        let missing = NVIDIA_LINKS_TO.iter().filter(|(library, _)| !self.has_library(library));
        match missing.map(|(_, package)| *package).collect::<Vec<_>>().join(" and ") {
            none if none.is_empty() => {
                "its driver did not start; set VK_LOADER_DEBUG=error to see the loader's reason"
                    .into()
            }
            packages => format!("its driver did not start; install {packages}, which it links to"),
        }
    }

    fn is_split_by_mig(&self) -> bool {
        let mut cards = self.files_named("proc/driver/nvidia/capabilities", "gpu");
        (self.variable)("NVIDIA_VISIBLE_DEVICES").is_some_and(|names| names.starts_with("MIG-"))
            || cards.any(|card| self.files_named(card.join("mig"), "gi").count() > 0)
    }

    fn has_library(&self, name: &str) -> bool {
        let search_path = (self.variable)("LD_LIBRARY_PATH").unwrap_or_default();
        let added = search_path.split(':').map(|folder| folder.trim_start_matches('/'));
        added.chain(LIBRARY_FOLDERS).any(|folder| self.root.join(folder).join(name).exists())
    }

    /// The files in a folder whose names contain `part`.
    fn files_named(&self, folder: impl AsRef<Path>, part: &str) -> impl Iterator<Item = PathBuf> {
        let files = self.root.join(folder).read_dir().into_iter().flatten().flatten();
        files
            .filter(move |file| file.file_name().to_string_lossy().contains(part))
            .map(|file| file.path())
    }
}

#[cfg(test)]
#[test]
fn the_advice_names_the_first_part_that_is_missing() {
    const LOADER: &str = "usr/lib64/libvulkan.so.1";
    const CARD: &str = "dev/nvidiactl";
    const DRIVER: &str = "usr/lib/x86_64-linux-gnu/libGLX_nvidia.so.0";
    const ON_GKE: &str = "usr/local/nvidia/lib64/libGLX_nvidia.so.0";
    const MANIFEST: &str = "etc/vulkan/icd.d/nvidia_icd.json";
    const EGL: &str = "usr/lib/libEGL.so.1";
    const XEXT: &str = "usr/lib/libXext.so.6";
    const MIG: &str = "proc/driver/nvidia/capabilities/gpu0/mig/gi1/access";
    for (files, setting, advice) in [
        (&[LOADER, MANIFEST][..], "", "--gpus 1"),
        (&["dev/dri/renderD128"], "", "install libvulkan1"),
        (&["dev/dri/renderD128", LOADER], "", "mesa-vulkan-drivers"),
        (&[CARD, DRIVER, MANIFEST], "", "install libvulkan1"),
        (&[CARD, LOADER, MANIFEST], "", "NVIDIA_DRIVER_CAPABILITIES"),
        (&[CARD, LOADER, DRIVER], "", "no manifest"),
        (&[CARD, LOADER, DRIVER], "VK_ICD_FILENAMES=/own.json", "did not start"),
        (&[CARD, LOADER, ON_GKE, MANIFEST], "", "add that folder to LD_LIBRARY_PATH"),
        (&[CARD, LOADER, ON_GKE], "LD_LIBRARY_PATH=/opt:/usr/local/nvidia/lib64", "no manifest"),
        (&[CARD, LOADER, DRIVER, MANIFEST], "", "install libegl1 and libxext6"),
        (&[CARD, LOADER, DRIVER, MANIFEST, EGL], "", "install libxext6"),
        (&[CARD, LOADER, DRIVER, MANIFEST, EGL, XEXT], "", "start; set VK_LOADER_DEBUG"),
        (&[CARD, LOADER, DRIVER, MANIFEST, MIG], "", "MIG is on"),
        (&[CARD, LOADER, DRIVER, MANIFEST], "NVIDIA_VISIBLE_DEVICES=MIG-1234", "MIG is on"),
    ] {
        let root = tempfile::tempdir().unwrap();
        files.iter().for_each(|file| std::fs::create_dir_all(root.path().join(file)).unwrap());
        let variable = |name: &str| setting.strip_prefix(&format!("{name}=")).map(String::from);
        let given = Machine { root: root.path(), variable: &variable }.advice();
        assert!(given.contains(advice), "{files:?} {setting}: {given}");
    }
}
