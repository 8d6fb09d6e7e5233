"""Everything that touches Streamlit beyond its documented interface. Check it before allowing a newer release."""

from streamlit import net_util


def prevent_address_lookups() -> None:
    """Streamlit would ask a public service for this machine's address whenever a foreign page connects."""
    net_util.get_external_ip = net_util.get_internal_ip = lambda: None  # type: ignore[assignment]
