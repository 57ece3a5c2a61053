"""The only code that knows a stored file's name, columns and version.

`places` names a workspace's folders, and a module for each stage says what that stage keeps in them.
"""
