//! Rulings on hosts. Nothing here connects or looks a name up.

use super::Verdict::*;
use super::*;

fn destination(text: &str) -> Destination {
    let (host, port) = text.rsplit_once(':').unwrap();
    Destination::new(host, port.parse().unwrap()).unwrap()
}

fn net(text: &str) -> Action {
    Action::Net(destination(text))
}

#[test]
fn a_host_rule_covers_the_web_ports_unless_it_names_one() {
    let setting = Setting::new(Mode::Auto).allow(&["net(a.test)", "net(*.b.test)", "net(c.test:22)", "net(d.test:*)"]);
    setting.expect(Runs, net, &["a.test:80", "A.Test.:443", "x.y.b.test:443", "c.test:22", "d.test:9"]);
    setting.expect(Asks, net, &["a.test:22", "x.a.test:80", "b.test:443", "xb.test:443", "c.test:443"]);
}

#[test]
fn a_restriction_covers_every_port_and_spelling_in_every_mode() {
    let setting = Setting::new(Mode::Full).deny(&["net(a.test)", "net(10.0.0.1)"]).ask(&["net(*.b.test)"]);
    setting.expect(Denied, net, &["a.test:8080", "A.TEST.:443", "0xa.0.0.1:80", "[::ffff:10.0.0.1]:80"]);
    setting.expect(Asks, net, &["x.b.test:22"]);
    setting.expect(Runs, net, &["c.test:22"]);
}

#[test]
fn a_private_address_needs_a_rule_that_names_it() {
    let setting = Setting::new(Mode::Auto).allow(&["net(*:*)", "net(localhost:5432)", "net(10.0.0.2)"]);
    setting.expect(Runs, net, &["a.test:1", "203.0.113.9:80", "127.0.0.1:5432", "[::1]:5432", "10.0.0.2:443"]);
    setting.expect(Asks, net, &["localhost:80", "10.0.0.1:80", "169.254.0.7:80", "[fd00::1]:80", "0.0.0.0:5432"]);

    let resolved = |name: &str, address: &str| destination(name).resolved_to(address.parse().unwrap());
    assert_eq!(resolved("a.test:443", "203.0.113.9"), None);
    assert_eq!(resolved("localhost:80", "::1"), None);
    assert_eq!(setting.verdict(&Action::Net(resolved("a.test:443", "10.0.0.2").unwrap())), Runs);
    let offer = setting.offer(&Action::Net(resolved("a.test:8080", "10.0.0.3").unwrap()));
    assert_eq!(offer.scope(), AlwaysScope::Project(vec!["net(10.0.0.3:8080)".into()]));
}

#[test]
fn a_wildcard_is_no_destination() {
    assert_eq!(Destination::new("*.test", 80), None);
}
