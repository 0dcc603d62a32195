"""The public interface: thin, and delegating to the rooms below."""
