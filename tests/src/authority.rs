use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::Folder;

/// A certificate authority, with a certificate for a server on loopback and one for a client.
pub struct Authority(Folder);

impl Default for Authority {
    fn default() -> Self {
        let folder = Folder::default();
        let named = |name: &str, hosts: &[String]| {
            let mut params = CertificateParams::new(hosts).unwrap();
            params.distinguished_name.push(DnType::CommonName, name);
            params
        };
        let mut params = named("authority", &[]);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        folder.write("ca.pem", issuer.pem());
        for (name, host) in [("server", "127.0.0.1"), ("client", "client.test")] {
            let key = KeyPair::generate().unwrap();
            folder.write(
                &format!("{name}.pem"),
                named(name, &[host.into()]).signed_by(&key, &issuer).unwrap().pem(),
            );
            folder.write(&format!("{name}.key"), key.serialize_pem());
        }
        Self(folder)
    }
}

impl Authority {
    /// Returns the paths of the authority's certificate, the server's certificate and the server's
    /// key.
    pub fn server_files(&self) -> [String; 3] {
        ["ca.pem", "server.pem", "server.key"].map(|name| self.0.path(name).display().to_string())
    }

    /// Returns the paths of the authority's certificate, the client's certificate and the client's
    /// key.
    pub fn client_files(&self) -> [String; 3] {
        ["ca.pem", "client.pem", "client.key"].map(|name| self.0.path(name).display().to_string())
    }
}
